"""Giving every rank the same prepared data, whether or not the ranks share a disk."""

import shutil
import tempfile
from pathlib import Path

from seqkit.corpus.preparation import Corpus, has_prepared, prepare
from seqkit.corpus.splits import Splits
from seqkit.errors import UserError
from seqkit.files import replacing_folder
from seqkit.ranks import Ranks
from seqkit.run_folder import RunFolder, deciding_settings


def check_same_job(ranks: Ranks, splits: Splits) -> None:
    """Files may lie elsewhere on another node, but must hold the same."""
    recipe = splits.task.recipe
    own = splits.fingerprints | {name: repr(value) for name, value in deciding_settings(recipe).items()}
    for rank, theirs in enumerate(ranks.gather(own)):
        for name in sorted(name for name in own.keys() | theirs.keys() if own.get(name) != theirs.get(name)):
            raise UserError(f"{name} is not the same on rank {ranks.rank} as on rank {rank}.")


def prepare_on_ranks(ranks: Ranks, splits: Splits, folder: RunFolder) -> Corpus:
    """Only the first rank learns assets, and only for a new run. A node without its cache encodes with those."""
    corpus = _prepare_for_run(splits, folder) if ranks.is_first else None
    digest = ranks.from_first(lambda: corpus and corpus.assets_digest)
    is_cached = corpus is not None or has_prepared(splits, str(digest))
    (is_any_lacking,) = ranks.highest(not is_cached)
    files = ranks.from_first(lambda: _contents(folder.assets)) if is_any_lacking else {}
    if corpus is None:
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in files.items():
                Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, name).write_bytes(content)
            corpus = prepare(splits, None if is_cached else Path(scratch))
    ranks.gather(None)  # only here may a rank wait for as long as another takes
    return corpus


def _prepare_for_run(splits: Splits, folder: RunFolder) -> Corpus:
    """A run keeps its own assets, so that it can go on after the cache is emptied."""
    if folder.has_results() and folder.assets.exists():
        return prepare(splits, folder.assets)
    corpus = prepare(splits)
    folder.assets.parent.mkdir(exist_ok=True)
    with replacing_folder(folder.assets) as draft:
        shutil.copytree(corpus.assets, draft, dirs_exist_ok=True)
    return corpus


def _contents(folder: Path) -> dict[str, bytes]:
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
