"""The examples of the README and the docs, page by page as they are written, on stand-in files and with short runs.

A block marked `sh` needs a cluster, a network or a terminal of its own, and is not run. The guide to
plugins and the library's example have tests of their own, and performance.md holds benchmarks.
"""

import contextlib
import io
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import seqkit
from seqkit.cli.commands import app
from seqkit.loading import open_recipe
from seqkit.task import Task
from seqkit.yamlio import parse_yaml

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NOT_RUN = ("plugins", "library", "performance", "results", "settings", "CONTRIBUTING")


def sample(task, count=40):
    return open_recipe({"task": task}).sample(count)


def write_table(name, rows, separator="\t"):
    Path(name).write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))


def write_stand_ins():
    pairs = [tuple(row.values()) for row in sample("translation")]
    for name in ("train.de", "new.de", "input.txt", "book.txt", "lines.txt"):
        write_table(name, ([source] for source, _ in pairs))
    write_table("train.en", ([target] for _, target in pairs))
    for name in ("held_out.tsv", "medical.tsv"):
        write_table(name, pairs)
    for name in ("reviews.csv", "held_out.csv"):
        write_table(name, [("text", "label"), *(row.values() for row in sample("classification"))], ";")
    for name in ("train.conll", "test.conll"):
        write_table(name, (pair for row in sample("tagging") for pair in [*zip(*row.values(), strict=True), ()]))
    write_table("prices.csv", [("date", "close"), *((f"{1800 + at}-01-01", at % 7) for at in range(200))], ",")
    for task, folder, table in (("speech_ctc", "recordings", "manifest.tsv"), ("captioning", "album", "captions.csv")):
        Path(folder).mkdir()
        rows = [list(open_recipe({"task": task}).fields)]
        for at, (file, text) in enumerate(row.values() for row in sample(task, 12)):
            (path := Path(folder, f"{at}{file.ending}")).write_bytes(file.content)
            rows.append([path, text if isinstance(text, str) else text[0]])
        write_table(table, rows)
        for name in ("a.wav", "b.flac") if task == "speech_ctc" else ("photo.jpg",):
            shutil.copy(path, name)
    Path("examples").symlink_to(ROOT / "examples")


def briefly(fit):
    def short_fit(recipe, overrides=None):
        task = open_recipe(recipe, overrides).recipe
        short = {"trainer.max_steps": 2, "validation.max_examples": 4, "report": False}
        short |= {"data.sample": 40} if task.data.sample and not task.data.train else {}
        short |= {"search.max_length": 5} if task.task in ("translation", "generation", "captioning") else {}
        short |= {"features": None} if task.task == "captioning" else {}  # the tests run offline
        return fit(recipe, dict(overrides or {}) | short | ({} if task.start_from else {"model.hidden_size": 16}))

    return short_fit


def run_command(line, request, monkeypatch):
    piped, _, line = line.rpartition(" | ")
    program, *arguments = shlex.split(line.partition(" > ")[0], comments=True)
    if program == "python":
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    if program != "seqkit":
        return
    if "data.dir=FOLDER" in arguments:
        arguments[arguments.index("data.dir=FOLDER")] = (
            f"data.dir={request.getfixturevalue('real_data') / arguments[1]}"
        )
    Path("stdin").write_text(" ".join(shlex.split(piped)[1:]) + "\n")
    with open("stdin") as stdin, contextlib.redirect_stdout(io.StringIO()) as output:
        monkeypatch.setattr(sys, "stdin", stdin)
        app(arguments, standalone_mode=False)
    assert output.getvalue(), line


@pytest.mark.parametrize("page", [page for page in PAGES if page.stem not in NOT_RUN], ids=lambda page: page.stem)
def test_the_examples_run(page, request, monkeypatch):
    write_stand_ins()
    monkeypatch.setattr(Task, "sample_held_out", 4)
    monkeypatch.setattr(seqkit, "fit", briefly(seqkit.fit))
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language in ("", "python") and ("seqkit fit" not in code or "start_from" in code):
            for run in (run for run in set(re.findall(r"runs/\w+", code)) if not Path(run).exists()):
                seqkit.fit("translate", {"out": run})  # what the page takes as given
        if language == "yaml":
            recipe = {"task": "translation"} | parse_yaml(code, page.name)
            open_recipe(recipe)
            Path("mine.yaml").write_text(json.dumps(recipe))
        elif language == "python":
            exec(code, {})
        elif language == "json":
            json.loads(code)
        elif not language:
            for line in code.splitlines():
                run_command(line, request, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^)\s]+)\)", page.read_text("utf-8"))):
        assert (path := page.parent / target if target else page).exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in (re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
