"""From a task's graph to ONNX. Tracing would unroll a time loop, so each becomes a Scan over the cell's own step."""

import logging
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from seqkit.graphs import Graph, map_tensors, named_tensors
from seqkit.nn.cells import Cell, CellState, replaced_runs

_OPSET, _DOMAIN = 18, "seqkit"


def to_onnx(model: nn.Module, graph: Graph, larger: Graph) -> onnx.ModelProto:
    """The axes in which `larger` differs are dynamic."""
    cells, axes = [module for module in model.modules() if isinstance(module, Cell)], _dynamic_axes(graph, larger)
    with replaced_runs(model, lambda cell: partial(_placeholder, cell, cells.index(cell))):
        exported = _trace(model, graph, axes)
    for output in exported.graph.output:  # the exporter's own names are formulas
        for axis, name in axes[output.name].items():
            output.type.tensor_type.shape.dim[axis].dim_param = name
    for at, node in enumerate(exported.graph.node):
        if node.domain == _DOMAIN:
            body = _step_body(cells[node.attribute[0].i], f"loop{at}.")
            node.CopyFrom(onnx.helper.make_node("Scan", node.input, node.output, body=body, num_scan_inputs=1))
    standard = [each for each in exported.opset_import if each.domain != _DOMAIN]
    del exported.opset_import[:]
    exported.opset_import.extend(standard)
    return exported


def _dynamic_axes(graph: Graph, larger: Graph) -> dict[str, dict[int, str]]:
    """Of inputs and outputs. The first is the batch, and the others are times."""
    small, large = (named_tensors({**each.inputs, **each.run(**each.inputs)}) for each in (graph, larger))
    names: dict[tuple[int, int], str] = {}

    def name_of(sizes: tuple[int, int]) -> str:
        return names.setdefault(sizes, {0: "batch", 1: "time"}.get(len(names), f"time{len(names)}"))

    pairs = {name: enumerate(zip(small[name].shape, large[name].shape, strict=True)) for name in small}
    return {name: {axis: name_of(pair) for axis, pair in each if pair[0] != pair[1]} for name, each in pairs.items()}


def _placeholder(cell: Cell, number: int, inputs: Tensor, state: CellState | None = None) -> tuple[Tensor, CellState]:
    """`Cell.run`, as one node with the inputs and outputs of a Scan."""
    state, projected = state or cell.zero_state(inputs), cell.project(inputs)
    shapes: Any = [*(part.shape for part in state), (*inputs.shape[:2], cell.hidden_size)]
    *last, outputs = torch.onnx.ops.symbolic_multi_out(
        f"{_DOMAIN}::Run",
        [*state, projected],
        {"cell": number},
        dtypes=[torch.float32] * len(shapes),
        shapes=shapes,
        version=1,
    )
    return outputs, tuple(last)


def _step_body(cell: Cell, prefix: str) -> onnx.GraphProto:
    def step(state: CellState, projected: Tensor) -> dict[str, Any]:
        output, state = cell(projected, state)
        return {"next_state": state, "output": output}

    inputs = {
        "state": cell.initial_state(torch.zeros(3, cell.hidden_size)),
        "projected": torch.zeros(3, cell.projected_size),
    }
    body = _trace(
        cell, Graph(step, inputs), {name: {0: f"{prefix}rows".replace(".", "_")} for name in named_tensors(inputs)}
    )
    return onnx.compose.add_prefix_graph(body.graph, prefix)  # a name may occur only once in all nested graphs


class _Flat(nn.Module):
    """A graph as a module of plain tensors."""

    def __init__(self, owner: nn.Module, graph: Graph) -> None:
        super().__init__()
        self.owner, self.function = owner, graph

    def forward(self, tensors: list[Tensor]) -> list[Tensor]:
        given = iter(tensors)
        inputs = map_tensors(lambda *_: next(given), self.function.inputs)
        return list(named_tensors(self.function.run(**inputs)).values())


def _trace(owner: nn.Module, graph: Graph, axes: Mapping[str, Mapping[int, str]]) -> onnx.ModelProto:
    inputs = named_tensors(graph.inputs)
    for library in ("torch.onnx", "onnx_ir", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Flat(owner, graph).eval(),
            ([tensor.contiguous().clone() for tensor in inputs.values()],),
            input_names=list(inputs),
            output_names=list(named_tensors(graph.run(**graph.inputs))),
            dynamic_shapes=([axes[name] for name in inputs],),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    exported: onnx.ModelProto = program.model_proto
    for node in exported.graph.node:  # they hold stack traces, with this machine's paths
        del node.metadata_props[:]
    return exported
