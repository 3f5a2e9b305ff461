"""What a task offers for export: functions of tensors, with examples of their inputs."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from seqkit.nn import Encoded, Padded, TokenWriter

__all__ = ["Graph", "ragged", "writer_graphs"]


class Graph(NamedTuple):
    """Inputs and outputs are tensors or None, in nested tuples. An axis is dynamic if it follows the size asked for."""

    run: Callable[..., Mapping[str, Any]]  # the inputs by name -> the outputs by name
    inputs: Mapping[str, Any]


def ragged(values: Tensor) -> Padded:
    """values [batch, time, ...] as rows of random lengths, of which the first is full."""
    lengths = torch.randint(1, values.shape[1] + 1, (len(values),))
    lengths[0] = values.shape[1]
    return Padded(values.masked_fill(~Padded(values, lengths).mask[(..., *[None] * (values.dim() - 2))], 0), lengths)


def writer_graphs(writer: TokenWriter, encode: Callable[[Any], Encoded], name: str, source: Any) -> dict[str, Graph]:
    """`encoder` reads a source like this one, and `step` writes one token for each of its rows."""

    def start(**inputs: Any) -> dict[str, Any]:
        return dict(zip(("state", "memory"), writer.decoder.start(encode(inputs[name])), strict=True))

    def step(tokens: Tensor, state: Any, memory: Any) -> dict[str, Any]:
        return dict(zip(("log_probs", "next_state"), writer.step(tokens, state, memory), strict=True))

    first = start(**{name: source})
    tokens = torch.randint_like(first["state"].step, writer.embedding.num_embeddings)
    second = step(tokens, **first)["next_state"]  # a first state's zeros would hide mistakes
    return {"encoder": Graph(start, {name: source}), "step": Graph(step, first | {"tokens": tokens, "state": second})}


def map_tensors(change: Callable[[str, Tensor], Any], tree: Any, name: str = "") -> Any:
    """`change` gets each tensor with its dotted name, such as source.lengths or state.cells.0.1."""
    if tree is None or isinstance(tree, Tensor):
        return tree if tree is None else change(name, tree)
    if isinstance(tree, Mapping):
        return {key: map_tensors(change, part, key) for key, part in tree.items()}
    keys = getattr(tree, "_fields", range(len(tree)))
    parts = [map_tensors(change, part, f"{name}.{key}") for key, part in zip(keys, tree, strict=True)]
    return getattr(tree, "_make", tuple)(parts)


def named_tensors(tree: Mapping[str, Any]) -> dict[str, Tensor]:
    found: dict[str, Tensor] = {}
    map_tensors(found.__setitem__, tree)
    return found
