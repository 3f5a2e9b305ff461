"""The translation model, equation by equation: one sentence at a time, with no padding and no tricks.

It reads the real model's weights and calls none of its code.
"""

import torch
import torch.nn.functional as F

from seqkit.data import START


def affine(layer, x):
    return layer.weight @ x + (0 if layer.bias is None else layer.bias)


def cell_step(kind, cell, input_term, h, c):
    hidden_term = affine(cell.from_hidden, h)
    if kind == "lstm":
        i, f, g, o = (input_term + hidden_term).chunk(4)
        c = torch.sigmoid(f) * c + torch.sigmoid(i) * torch.tanh(g)
        return torch.sigmoid(o) * torch.tanh(c), c
    if kind == "gru":
        (x_r, x_z, x_n), (h_r, h_z, h_n) = input_term.chunk(3), hidden_term.chunk(3)
        r, z = torch.sigmoid(x_r + h_r), torch.sigmoid(x_z + h_z)
        return (1 - z) * torch.tanh(x_n + r * h_n) + z * h, c
    return {"elman_tanh": torch.tanh, "elman_relu": torch.relu}[kind](input_term + hidden_term), c


def read(kind, cell, inputs):
    h = c = inputs.new_zeros(cell.hidden_size)
    outputs = []
    for x in inputs:
        h, c = cell_step(kind, cell, affine(cell.from_input, x), h, c)
        outputs.append(h)
    return torch.stack(outputs)


def standardise(norm, x, dim):
    return (x - x.mean(dim, keepdim=True)) / (
        x.var(dim, correction=0, keepdim=True) + 1e-5
    ).sqrt() * norm.weight + norm.bias


def normalise(settings, norm, sentences):
    if settings.norm == "batch":
        return standardise(norm, torch.cat(sentences), 0).split([len(x) for x in sentences])
    return [standardise(norm, x, -1) if settings.norm == "layer" else x for x in sentences]


def embed(embedding, tokens):
    return embedding.weight[tokens] * embedding.weight.shape[1] ** 0.5


def encode(settings, model, sources):
    """For each sentence, its annotations [source, hidden] and each layer's final state."""
    stream = inputs = [embed(model.embedding, source) for source in sources]
    finals = [[] for _ in sources]
    for depth, (layer, norm) in enumerate(zip(model.encoder.layers, model.encoder.norms, strict=True)):
        for at, x in enumerate(list(inputs)):
            y = read(settings.cell, layer.forwards, x)
            final = y[-1]
            if settings.bidirectional:
                back = read(settings.cell, layer.backwards, x.flip(0)).flip(0)
                y, final = torch.cat([y, back], -1), torch.cat([final, back[0]])
            finals[at].append(final)
            stream[at] = stream[at] + y if settings.residual and depth else y
            if settings.residual and depth == settings.encoder_layers - 1:
                words = embed(model.embedding, sources[at])
                stream[at] = stream[at] + 0.3 * words @ torch.eye(words.shape[1], y.shape[1], dtype=y.dtype)
        inputs = normalise(settings, norm, stream)
    return inputs, finals


def energy(kind, score, u, v):
    if kind == "dot":
        return u @ v / len(u) ** 0.5
    if kind == "general":
        return u @ score.key.weight @ v / len(u) ** 0.5
    joined = torch.cat([score.query.weight, score.key.weight], 1) @ torch.cat([u, v])
    if kind == "mlp":
        return torch.sigmoid(score.energy.weight[0] @ torch.tanh(joined + score.key.bias) + score.energy.bias[0])
    return score.energy.weight[0] @ torch.tanh(joined)


def attend(settings, attention, query, annotations, t):
    positions, size = range(len(annotations)), len(annotations)
    if settings.alignment == "local_m":
        centre = min(t, size - 1)
    elif settings.alignment == "local_p":
        centre = size * torch.sigmoid(attention.position.weight[0] @ torch.tanh(attention.hidden.weight @ query))
    if settings.alignment != "global":
        positions = [s for s in positions if abs(s - centre) <= settings.window]
    kind = settings.score or {"luong": "general", "bahdanau": "additive"}[settings.attention]
    energies = torch.stack([energy(kind, attention.score, query, annotations[s]) for s in positions])
    weights = energies / energies.sum() if kind == "mlp" else torch.softmax(energies, 0)
    if settings.alignment == "local_p":
        weights = weights * torch.exp(-((torch.tensor(positions) - centre) ** 2) / (2 * (settings.window / 2) ** 2))
    return sum(weight * annotations[s] for weight, s in zip(weights, positions, strict=True))


def stack_step(settings, stack, y, second_weights, second, states):
    first = stack.layers[0]
    if second_weights is None:
        input_term = affine(first.from_input, y)
    else:
        weight = torch.cat([first.from_input.weight, second_weights.weight], 1)
        input_term = weight @ torch.cat([y, second]) + first.from_input.bias
    states[0] = cell_step(settings.cell, first, input_term, *states[0])
    top = states[0][0]
    for depth, cell in enumerate(stack.layers[1:], 1):
        x = top if settings.norm == "none" else standardise(stack.norms[depth - 1], top, -1)
        states[depth] = cell_step(settings.cell, cell, affine(cell.from_input, x), *states[depth])
        top = top + states[depth][0] if settings.residual else states[depth][0]
    return top


def logits(settings, writer, annotations, finals, target):
    decoder, layers = writer.decoder, settings.decoder_layers
    starts = [finals[max(0, len(finals) - layers + depth)] for depth in range(layers)]
    states = [(h, torch.zeros_like(h)) for h in starts]
    top, output, rows = finals[-1], annotations.new_zeros(decoder.output_size), []
    for t, previous in enumerate([START, *target[:-1]]):
        y = embed(writer.embedding, previous)
        if settings.attention == "luong":
            top = stack_step(settings, decoder.stack, y, decoder.from_attentional, output, states)
            context = attend(settings, decoder.attention, top, annotations, t)
        else:
            is_plain = settings.attention == "none"
            half = len(finals[-1]) - len(finals[-1]) // 2 * settings.bidirectional
            ends = torch.cat([annotations[-1, :half], annotations[0, half:]])
            context = ends if is_plain else attend(settings, decoder.attention, top, annotations, t)
            top = stack_step(settings, decoder.stack, y, decoder.from_context, context, states)
        output = torch.tanh(affine(decoder.combine, torch.cat([context, top])))
        x = output if settings.norm == "none" else standardise(writer.norm, output, -1)
        rows.append(writer.output.embedding.weight @ x + writer.output.bias)
    return torch.stack(rows)


def loss(settings, model, sources, targets):
    return sum(
        F.cross_entropy(
            logits(settings, model.writer, annotations, finals, target),
            target,
            reduction="sum",
            label_smoothing=settings.label_smoothing,
        )
        for annotations, finals, target in zip(*encode(settings, model, sources), targets, strict=True)
    )
