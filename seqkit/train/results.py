"""The end of a run: its model, test predictions and metrics."""

from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from seqkit.console import counted, say
from seqkit.corpus.preparation import Corpus
from seqkit.corpus.report import describe_data
from seqkit.corpus.splits import Splits
from seqkit.data.records import Record
from seqkit.files import json_line, replacing_file, write_json, write_text
from seqkit.infer.card import write_card
from seqkit.infer.model_folder import load_model, save_model
from seqkit.infer.predictor import Predictor
from seqkit.infer.scoring import evaluate
from seqkit.loading import Overrides
from seqkit.parallel import evenly
from seqkit.ranks import Ranks
from seqkit.recipe import Recipe
from seqkit.run_folder import RunFolder
from seqkit.task import Prediction, Scores, Table
from seqkit.train.checkpoints import read_checkpoint
from seqkit.train.state import RunState

_SAMPLES = 3


@dataclass(frozen=True)
class Run:
    task: str
    folder: Path
    metrics: Scores  # as in metrics.json
    tables: dict[str, Table] = field(default_factory=dict)  # as in report.json
    samples: list[tuple[Record, Prediction]] = field(default_factory=list)

    def load(self, overrides: Overrides | None = None, device: torch.device | None = None) -> Predictor:
        return load_model(self.folder, {"task": self.task, **(overrides or {})}, device)


def conclude(
    ranks: Ranks,
    splits: Splits,
    model: nn.Module,
    corpus: Corpus,
    state: RunState,
    folder: RunFolder,
    resumed_from: int,
) -> Run:
    """Store the best weights as the model, and test it."""
    task = splits.task
    weights, best = ranks.from_first(lambda: _best_weights(task.recipe, state, folder))
    model.load_state_dict(weights)
    ranks.from_first(lambda: save_model(task, model, folder.model))

    predictor = Predictor(task, model.to(ranks.device).eval(), ranks.device)
    metrics, tables, records = dict(best.best_scores), {}, corpus.valid
    if splits.has("test"):
        evaluation = evaluate(ranks, predictor, records := splits.read_test())
        metrics, tables = evaluation.scores("test") | metrics, evaluation.tables()
        if evaluation.predicts and ranks.is_first:
            _write_predictions(list(zip(records, evaluation.predictions, strict=True)), folder)
        if tables and ranks.is_first:
            write_json(folder.path / "report.json", tables)
    else:
        say("data.test is not set, so there are only validation scores")
    if state.skipped_steps:
        say(f"{counted(state.skipped_steps, 'update')} had a gradient that was not finite, and changed nothing")
    metrics |= {
        "train/seconds": state.seconds,
        "train/tokens_per_second": state.tokens_per_second(),
        "train/steps": state.step,
        "train/best_step": best.best_step or state.step,
        "train/skipped_steps": state.skipped_steps,
        "train/resumed_from_step": resumed_from,
    }
    if ranks.is_first:
        write_json(folder.metrics, metrics)
        write_card(folder.model, task, sum(weight.numel() for weight in model.parameters()), metrics)
    if ranks.is_first and task.recipe.report:
        from seqkit.plots.report import write_report  # Matplotlib is slow to import

        summary, split = (
            [*corpus.messages, *describe_data(splits, corpus)],
            "test" if splits.has("test") else "validation",
        )
        write_report(folder.path, predictor, metrics, tables, summary, split, records)
    shown = task.to_show(evenly([record for record in records if record.is_complete], _SAMPLES))
    return Run(
        task.recipe.task, folder.path, metrics, tables, list(zip(shown, predictor.predict_records(shown), strict=True))
    )


def _best_weights(recipe: Recipe, state: RunState, folder: RunFolder) -> tuple[dict[str, Tensor], RunState]:
    """With the state at which they were saved, whose scores are theirs."""
    checkpoint = read_checkpoint(folder.best_checkpoint if state.best_scores else folder.last_checkpoint)
    weights, prefix = checkpoint["state_dict"], "averaged." if recipe.optimizer.average else "model."
    kept = {name.removeprefix(prefix): weight for name, weight in weights.items() if name.startswith(prefix)}
    return kept, RunState.from_dict(checkpoint["seqkit"]["state"])


def _write_predictions(predicted: list[tuple[Record, Prediction]], folder: RunFolder) -> None:
    write_text(folder.path / "predictions.txt", "".join(f"{prediction.line}\n" for _, prediction in predicted))
    rows = (record.values | {"prediction": prediction.as_json()} for record, prediction in predicted)
    with replacing_file(folder.path / "predictions.jsonl") as file:
        file.writelines(f"{json_line(row)}\n".encode() for row in rows)
