"""Each layer's forward and backward pass against the plain PyTorch that a user would write, taking turns.

python benchmarks/layers.py
"""

import statistics
import time
from functools import partial

import torch
import torch.nn.functional as F

import plain
from seqkit import nn
from seqkit.memory import keep_freed_memory
from seqkit.nn.precision import default_device, has_fast_products
from seqkit.sections import DecoderSettings, find_cell
from seqkit_tagging.crf import CRF

DEVICE = default_device()
ROWS, STEPS = 96, 20
RNNS = {
    "lstm": torch.nn.LSTM,
    "gru": torch.nn.GRU,
    "elman_tanh": torch.nn.RNN,
    "elman_relu": partial(torch.nn.RNN, nonlinearity="relu"),
}


def seconds(work):
    started = time.perf_counter()
    with torch.autocast(DEVICE.type, torch.bfloat16, has_fast_products(DEVICE, torch.bfloat16)):
        result = work()
    result.float().sum().backward()
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - started


def compare(name, ours, theirs):
    turns = [(seconds(ours), seconds(theirs)) for _ in range(6)][1:]
    own, other = map(statistics.median, zip(*turns, strict=True))
    print(f"| {name} | {1000 * own:.1f} ms | {other / own:.2f} |", flush=True)


def compare_encoder(cell, inputs):
    ours = nn.Encoder(256, 512, cell=find_cell(cell), layers=2)
    theirs = RNNS[cell](256, 256, 2, batch_first=True, bidirectional=True)
    compare(f"Encoder, {cell}", lambda: ours(inputs).outputs.values, lambda: plain.run_packed(theirs, *inputs)[0])


def compare_decoder(attention, embedded, memory):
    settings = DecoderSettings(attention=attention, tie_embeddings=False, norm="none", residual=False, dropout=0.3)
    ours, theirs = settings.writer(nn.Embedding(8, 256)).decoder, plain.Decoder(attention)

    def run_ours():
        return ours.run(embedded, nn.Encoded(memory, memory.values[:, 0], [memory.values[:, 0]]))

    compare(f"Decoder, {attention}", run_ours, lambda: theirs(embedded, memory.values, memory.mask))


def main():
    keep_freed_memory()
    torch.set_default_device(DEVICE)
    lengths = torch.randint(STEPS - 1, STEPS + 1, (ROWS,))
    narrow, wide, emissions = (torch.randn(ROWS, STEPS, size, requires_grad=True) for size in (256, 512, 20))
    tokens, tags = (torch.randint(size, (ROWS, STEPS)) for size in (8000, 20))
    print("| Layer | Time | Times as fast as plain PyTorch |\n| --- | --- | --- |")
    for cell in RNNS:
        compare_encoder(cell, nn.Padded(narrow, lengths))
    for attention in ("none", "bahdanau", "luong"):
        compare_decoder(attention, narrow, nn.Padded(wide, lengths))
    output, linear, crf = nn.OutputLayer(nn.Embedding(8000, 512)), torch.nn.Linear(512, 8000), CRF(20)
    compare(
        "Output layer and loss",
        lambda: output.loss(wide, nn.Padded(tokens, lengths), 0.1),
        lambda: F.cross_entropy(linear(wide).flatten(0, 1), tokens.flatten(), label_smoothing=0.1),
    )
    compare(
        "CRF",
        lambda: crf(emissions, nn.Padded(tags, lengths)),
        lambda: plain.crf_loss(emissions, tags, crf.transitions[1:, 1:]),
    )
    compare("Dropout", lambda: nn.Dropout(0.3)(wide), lambda: F.dropout(wide, 0.3))
    ours, theirs = nn.Embedding(8000, 256), torch.nn.Embedding(8000, 256)
    compare("Embedding, scaled", lambda: ours(tokens), lambda: theirs(tokens) * 16)


if __name__ == "__main__":
    main()
