"""`seqkit export`: a folder of ONNX graphs, each checked under onnxruntime at shapes that were not traced."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from seqkit.console import say, waiting
from seqkit.data.assets import save_assets
from seqkit.data.backbone import Backbone
from seqkit.data.tokenizers import SPECIALS
from seqkit.errors import UserError
from seqkit.extras import import_extra
from seqkit.files import read_json, replacing_folder, write_json
from seqkit.graphs import Graph, named_tensors
from seqkit.infer.model_folder import Model, find_model, load_model
from seqkit.loading import Overrides, take_settings
from seqkit.run_folder import RunFolder
from seqkit.settings import Settings

_INDEX = "graphs.json"
_TRACED, _OTHER, _CHECKED = (3, 7), (5, 11), ((1, 1), (2, 4), (6, 19))  # rows and steps


class _ExportSettings(Settings):
    out: Path | None = None


def export_model(model: Model, overrides: Overrides) -> Path:
    runtime, _ = (
        import_extra(name, "onnx onnxruntime onnxscript", "ONNX files") for name in ("onnxruntime", "onnxscript")
    )
    from seqkit.infer.onnx_graphs import to_onnx

    settings, overrides = take_settings(_ExportSettings, overrides)
    folder = find_model(model)
    out = (
        (settings.out or (folder.parent if RunFolder(folder.parent).is_run() else Path()) / "onnx")
        .expanduser()
        .resolve()
    )
    _refuse_to_overwrite(out)
    predictor = load_model(folder, {**overrides, "precision": "float32"}, torch.device("cpu"))
    task, network, index = predictor.task, predictor.model, {}
    with replacing_folder(out) as draft, torch.no_grad(), torch.random.fork_rng([]):
        torch.manual_seed(0)
        traced, other, *checked = (task.export_graphs(network, *size) for size in (_TRACED, _OTHER, *_CHECKED))
        for name, graph in traced.items():
            with waiting(f"exporting {name}.onnx"):
                (draft / f"{name}.onnx").write_bytes(to_onnx(network, graph, other[name]).SerializeToString())
                session = runtime.InferenceSession(draft / f"{name}.onnx", providers=["CPUExecutionProvider"])
                difference = max(_difference(name, session, graphs[name]) for graphs in checked)
            say(f"{name}.onnx: at other shapes, it differs from PyTorch by {difference:.1g} at most")
            index[f"{name}.onnx"] = {"inputs": _layout(session.get_inputs()), "outputs": _layout(session.get_outputs())}
        save_assets(
            {name: each for name, each in task.assets.items() if not isinstance(each, Backbone)}, draft / "assets"
        )
        about = {"task": task.recipe.task, "special_tokens": SPECIALS, "files": _files_in(draft)}
        write_json(draft / _INDEX, about | {"graphs": index})
    return out


def _refuse_to_overwrite(out: Path) -> None:
    """Only an earlier export is replaced, and only if nothing else has been put there."""
    index = read_json(out / _INDEX) if (out / _INDEX).is_file() else None
    own = {_INDEX, *index.get("files", ())} if isinstance(index, dict) and "graphs" in index else set()
    if out.is_file() or set(_files_in(out)) - own:
        raise UserError(f"{out} holds something other than an export. Set `out` to a new folder.")


def _files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


def _difference(name: str, session: Any, graph: Graph) -> float:
    inputs = {key: tensor.contiguous().numpy() for key, tensor in named_tensors(graph.inputs).items()}
    expected: Mapping[str, Any] = named_tensors(graph.run(**graph.inputs))
    largest = 0.0
    for (output, tensor), found in zip(expected.items(), session.run(list(expected), inputs), strict=True):
        if found.shape != tensor.shape or not np.allclose(found, tensor, rtol=1e-3, atol=1e-3):
            raise UserError(f"The export failed: under onnxruntime, {output} of {name}.onnx differs from the model's.")
        largest = max(largest, float(np.abs(np.nan_to_num(found) * 1.0 - np.nan_to_num(tensor.numpy())).max()))
    return largest


def _layout(arguments: list[Any]) -> dict[str, Any]:
    return {each.name: {"type": each.type, "shape": each.shape} for each in arguments}
