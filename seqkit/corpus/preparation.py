"""Preparing a recipe's splits for a task. The slow part is done once, and cached by content and settings."""

import shutil
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from seqkit.console import counted, recording, say, say_some, waiting
from seqkit.corpus.encoding import each_or_error, encode_to_run, encode_training_data
from seqkit.corpus.held_out import named_validation, training_records
from seqkit.corpus.splits import Splits
from seqkit.data.assets import load_assets, save_assets
from seqkit.data.examples import Examples
from seqkit.data.records import Record, make_record
from seqkit.data.tokenizers import UNKNOWN, Tokenizer
from seqkit.errors import UserError
from seqkit.files import cache_entry, folder_digest, read_json, replacing_folder, value_digest, write_json
from seqkit.parallel import chunked
from seqkit.settings import flatten, is_under
from seqkit.task import Task
from seqkit.task_import import package_digest, task_digest

_READING_SETTINGS = (
    *(f"data.{name}" for name in ("columns", "header", "separator", "encoding", "max_length", "sample")),
    *("validation.max_examples", "validation.share", "max_input_length", "precision"),
)


@dataclass(frozen=True)
class Corpus:
    train: Examples
    valid: list[Record]
    folder: Path  # its entry in the cache
    assets_digest: str
    messages: list[str]  # how the training data was read, and what was left out

    @property
    def assets(self) -> Path:
        return self.folder / "assets"


def prepare(splits: Splits, assets: Path | None = None) -> Corpus:
    """Give the task its assets, and open its data. With a folder of `assets`, those stand in for learning."""
    task, entry = splits.task, _entry(splits)
    if splits.is_sample:
        say("data.train is not set: using the task's synthetic sample")
    valid = named_validation(splits) if splits.has("valid") else []
    test = splits.read_test(report=True) if splits.has("test") else []
    if test:
        say(f"test: {counted(len(test), 'example')}")
    if assets and not has_prepared(splits, digest := folder_digest(assets)):
        entry = entry.with_name(f"{entry.name}-{digest}")
    summary = _built(splits, entry, assets)

    task.assets = load_assets(entry / "assets")
    split_off = [make_record(values, task.fields, *place) for values, *place in summary["valid"]]
    say_some(list(task.review([*valid, *split_off, *test])))
    # What would stop validation or the test should stop the run before it trains.
    for chunk in chunked((record for record in valid + test if record.is_complete), task.chunk_size):
        encode_to_run(task, chunk)
    return Corpus(Examples.open(entry / "train"), valid or split_off, entry, summary["assets"], summary["messages"])


def has_prepared(splits: Splits, assets_digest: str) -> bool:
    """Whether the cache holds this corpus, encoded with these assets."""
    entry = _entry(splits)
    return entry.exists() and read_json(entry / "summary.json")["assets"] == assets_digest


def _entry(splits: Splits) -> Path:
    task, recipe = splits.task, splits.task.recipe
    reading = {
        name: value
        for name, value in flatten(recipe.model_dump(mode="json")).items()
        if is_under(name, _READING_SETTINGS)
    }
    settings = reading | recipe.encoding_settings()
    unread = () if task.defines("arrange") else ("data.valid", "data.test")
    contents = {name: digest for name, digest in splits.fingerprints.items() if name not in unread}
    # Records that are split off name their files by path, and a table's ending says how it is read.
    source = recipe.data.train
    places = (source, recipe.data.media) if task.reads_files else isinstance(source, str) and Path(source).suffixes
    key = value_digest(
        [package_digest("seqkit"), task_digest(type(task)), settings, contents, places, splits.has("valid")]
    )
    return Path(recipe.data.cache_folder, "prepared", key)


def _built(splits: Splits, entry: Path, assets: Path | None) -> dict[str, Any]:
    """The entry's summary. An entry that exists is whole, so reading it needs no lock and no right to write."""
    if not entry.exists():
        with cache_entry(entry):
            if not entry.exists():
                with replacing_folder(entry) as draft:
                    return _build(splits, draft, assets)
    summary: dict[str, Any] = read_json(entry / "summary.json")
    say(f"using the training data in {entry}, which was prepared so:")
    for message in summary["messages"]:
        say(f"  {message}")
    return summary


def _build(splits: Splits, folder: Path, assets: Path | None) -> dict[str, Any]:
    task = splits.task
    with recording() as messages:
        train, size, split_off = training_records(splits)
        if assets := assets or (task.recipe.start_from and task.recipe.start_from / "assets"):
            shutil.copytree(assets, folder / "assets")
        else:
            with waiting("learning from the training data"):
                save_assets(task.learn(train), folder / "assets")
        task.assets = load_assets(folder / "assets")
        for chunk in chunked(train, task.chunk_size) if task.recipe.start_from else ():
            for objection in task.review(chunk):
                raise UserError(f"start_from: this data does not fit that model's own training data. {objection}")
        _check_tags(task)
        valid = [astuple(record) for record in _only_encodable(task, split_off)]
        Examples.write(encode_training_data(task, train, size, folder / "assets"), folder / "train")
    summary = {"assets": folder_digest(folder / "assets"), "messages": messages, "valid": valid}
    write_json(folder / "summary.json", summary)
    return summary


def _check_tags(task: Task[Any]) -> None:
    tokenizers = [asset for asset in task.assets.values() if isinstance(asset, Tokenizer)]
    for tag in (corpus.tag for corpus in task.recipe.data.mix if corpus.tag):
        if tokenizers and all(UNKNOWN in tokenizer.encode([tag])[0] for tokenizer in tokenizers):
            raise UserError(f"data.mix: the model's vocabulary cannot spell the tag {tag}. Use words that it knows.")


def _only_encodable(task: Task[Any], records: list[Record]) -> list[Record]:
    """The user did not choose what is split off, so a row that is merely too long or too rare stops nothing."""
    kept, errors = [], []
    for chunk in chunked(records, task.chunk_size):
        for record, result in zip(chunk, each_or_error(partial(encode_to_run, task), chunk, UserError), strict=True):
            if isinstance(result, UserError):
                errors.append(result)
            else:
                kept.append(record)
    if errors and not kept:
        raise errors[0]
    say_some([f"left out of validation: {error}" for error in errors])
    return kept
