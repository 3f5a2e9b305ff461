"""The reference model and its parts as a user would write them in plain PyTorch."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence


def run_packed(rnn, inputs, lengths):
    outputs, state = rnn(pack_padded_sequence(inputs, lengths.cpu(), batch_first=True, enforce_sorted=False))
    return pad_packed_sequence(outputs, batch_first=True, total_length=inputs.shape[1])[0], state


class Decoder(nn.Module):
    """Two LSTM cells, with Luong's attention and input feeding, with Bahdanau's, or with one context vector."""

    def __init__(self, attention, embedding=256, size=512, dropout=0.3):
        super().__init__()
        self.kind, self.dropout = attention, nn.Dropout(dropout)
        self.cells = nn.ModuleList([nn.LSTMCell(embedding + size, size), nn.LSTMCell(size, size)])
        self.key, self.query, self.energy = nn.Linear(size, size), nn.Linear(size, size), nn.Linear(size, 1)
        self.combine = nn.Linear(2 * size, size)

    def attend(self, query, keys, memory, mask):
        if self.kind == "luong":
            energies = torch.bmm(keys, query[..., None])
        else:
            energies = self.energy((keys + self.query(query)[:, None]).tanh())
        return torch.bmm(energies.masked_fill(~mask[..., None], -1e4).softmax(1).mT, memory)[:, 0]

    def forward(self, embedded, memory, mask):
        keys, top = None if self.kind == "none" else self.key(memory), memory[:, 0]
        states, fed, outputs = [None, None], top, []
        for token in embedded.unbind(1):
            if self.kind == "bahdanau":
                fed = self.attend(top, keys, memory, mask)
            states[0] = self.cells[0](torch.cat([token, fed], 1), states[0])
            states[1] = top, _ = self.cells[1](self.dropout(states[0][0]), states[1])
            context = self.attend(top, keys, memory, mask) if self.kind == "luong" else fed
            outputs.append(self.dropout(self.combine(torch.cat([context, top], 1)).tanh()))
            fed = outputs[-1] if self.kind == "luong" else fed
        return torch.stack(outputs, 1)


class Translator(nn.Module):
    def __init__(self, vocabulary):
        super().__init__()
        self.source, self.target = nn.Embedding(vocabulary, 256), nn.Embedding(vocabulary, 256)
        self.encoder = nn.LSTM(256, 256, 2, batch_first=True, dropout=0.3, bidirectional=True)
        self.decoder, self.output, self.dropout = Decoder("luong"), nn.Linear(512, vocabulary), nn.Dropout(0.3)

    def forward(self, source, target):
        memory, _ = run_packed(self.encoder, self.dropout(self.source(source.values)), source.lengths)
        hidden = self.decoder(
            self.dropout(self.target(F.pad(target.values[:, :-1], (1, 0), value=2))), memory, source.mask
        )
        return F.cross_entropy(
            self.output(hidden).flatten(0, 1), target.values.flatten(), ignore_index=0, label_smoothing=0.1
        )


def crf_loss(emissions, tags, transitions):
    """For rows without padding."""
    alpha = emissions[:, 0]
    for step in emissions[:, 1:].unbind(1):
        alpha = (alpha[:, :, None] + transitions).logsumexp(1) + step
    score = emissions.gather(2, tags[..., None]).sum() + transitions[tags[:, :-1], tags[:, 1:]].sum()
    return alpha.logsumexp(1).sum() - score
