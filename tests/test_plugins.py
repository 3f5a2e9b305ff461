import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

import seqkit
from helpers import command, tiny_recipe
from seqkit import reference
from seqkit.cli import output
from seqkit.cli.scaffold import write_package
from seqkit.registry import shipped_recipes
from seqkit.testing.trial import Trial
from seqkit.yamlio import parse_yaml

ROOT = Path(__file__).parents[1]
COUNTING = {"data.sample": 50, "trainer.max_steps": 2}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a package out as pip would, for this process and those that it starts."""
    names = []

    def install(package, entries, source="", metadata=""):
        site = tmp_path / f"site-{package}"
        for folder in (package, f"{package}-1.2.dist-info"):
            (site / folder).mkdir(parents=True)
        (site / package / "__init__.py").write_text(source)
        (site / f"{package}-1.2.dist-info/METADATA").write_text(f"Name: {package}\nVersion: 1.2\n{metadata}")
        (site / f"{package}-1.2.dist-info/entry_points.txt").write_text(entries)
        monkeypatch.syspath_prepend(site)
        monkeypatch.setenv("PYTHONPATH", str(site), prepend=":")
        names.append(package)
        return site

    yield install
    for name in names:
        sys.modules.pop(name, None)


def test_pitfall_26_each_broken_plugin_is_named_with_its_cause_and_all_else_works(install, corpus):
    sound = "from broken_tasks import Sound\n"
    install("fails", "[seqkit.tasks]\nfailing = fails:T", "raise OSError('no licence')")
    install(
        "needy",
        "[seqkit.tasks]\nneedy = needy:T [heavy]",
        "import absent",
        "Requires-Dist: absent>=2; extra == 'heavy'",
    )
    install("first", "[seqkit.tasks]\ntwin = first:Sound", sound)
    install("second", "[seqkit.tasks]\ntwin = second:Sound", sound)
    install("future", "[seqkit.tasks]\nnewer = future:T", sound + "class T(Sound): contract = 2")
    install("half", "[seqkit.tasks]\nhalf = half:T", "from seqkit.task import Task\nclass T(Task): pass")
    causes = {
        "failing": "of fails 1.2 fails to import: OSError.*no licence",
        "needy": "pip install absent",
        "twin": "first 1.2 and second 1.2 each have a task named twin",
        "newer": "of future 1.2 is built for contract version 2, but this seqkit has 1. Upgrade seqkit",
        "half": "of half 1.2 lacks build_model, encode, fields",
    }
    listing = output.task_list()
    for name, cause in causes.items():
        with pytest.raises(seqkit.UserError, match=cause):
            seqkit.check({"task": name})
        assert re.search(f"^{name} .*{cause}", listing, re.MULTILINE)
    assert re.search(f"translation +seqkit {seqkit.__version__} ", listing) and command("--help")[0] == 0
    assert "translate" in shipped_recipes() and reference.json_schema() and seqkit.check(tiny_recipe(corpus))


def test_a_plugin_ships_recipes_and_its_model_names_it_once_it_is_gone(install):
    site = install("counts", "[seqkit.tasks]\ncounting = counts:Sound", "from broken_tasks import Sound")
    (site / "counts/recipes").mkdir()
    (site / "counts/recipes/start.yaml").write_text("# Counts letters.\ntask: counting\n")
    assert re.search("counting/start +Counts letters.", output.recipe_list())
    run = seqkit.fit("counting/start", COUNTING)
    sys.path.remove(str(site))
    with pytest.raises(seqkit.UserError, match="needs the task counting from the package counts 1.2"):
        seqkit.load(run.folder)


def test_a_task_in_a_module_trains_but_its_model_folder_never_imports_it():
    Path("work").mkdir()
    Path("work/mine.py").write_text((ROOT / "tests/broken_tasks.py").read_text() + "\nopen('imported', 'w').close()")
    Path("work/r.yaml").write_text("task: mine:Sound\ndata: {sample: 50}\ntrainer: {max_steps: 2}")
    assert "Try next: seqkit predict runs/r task=mine:Sound" in command("fit", "work/r.yaml")[1]
    Path("imported").unlink()
    shutil.copy("work/mine.py", ".")
    for name in ("predict", "test"):
        status, _, said = command(name, "runs/r")
        assert status == 2 and "add task=mine:Sound" in said and not Path("imported").exists()
    assert command("predict", "runs/r", "task=mine:Sound", stdin=b"abc\n")[0] == 0


def test_a_run_record_cannot_make_test_import_a_module(trained):
    shutil.copytree(trained.folder, "run")
    Path("planted.py").write_text("raise RuntimeError('imported')")
    record = json.loads(Path("run/seqkit_run.json").read_text())
    record["resolved"]["task"] = "planted:Task"
    Path("run/seqkit_run.json").write_text(json.dumps(record))
    assert seqkit.test("run")["test/bleu"] == trained.metrics["test/bleu"]


def code_in(page, marker):
    return next(
        code
        for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
        if marker in code
    )


@pytest.mark.parametrize("recipe", ["translate", "generate", "classify", "tag", "transcribe", "caption", "forecast"])
def test_the_guides_cell_and_score_work_by_name_in_every_task(install, recipe):
    from seqkit.testing.capture import check_capture

    entries = "[seqkit.cells]\nmgu = parts:MinimalGatedCell\n[seqkit.attentions]\ncosine = parts:CosineScore"
    install("parts", entries, code_in("plugins.md", "class MinimalGatedCell"))
    overrides = {"model": {"cell": "mgu", "hidden_size": 16}, "data.sample": 100, "validation.max_examples": 3}
    trial = Trial(recipe, overrides | ({"model.score": "cosine"} if recipe in ("translate", "caption") else {}), 3)
    trained = trial.trained()
    used = {type(module).__name__ for module in trained.model.modules()}
    assert "MinimalGatedCell" in used and ("CosineScore" in used) == (recipe in ("translate", "caption"))
    assert len(trained.predict_records(trial.corpus.valid)) == 3
    check_capture(trained.task, trained.model, trial.batch(with_filler=True))


def test_the_library_example_trains_and_decodes_without_lightning_or_recipes():
    code = code_in("library.md", "beam_search")
    assert len(code.splitlines()) <= 32
    check = "\nimport sys; assert not {'lightning', 'pydantic'} & sys.modules.keys()"
    done = subprocess.run([sys.executable, "-c", code + check], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("[9, 5, 4, 1, 3]\n", 0), done.stderr


@pytest.mark.parametrize("name", ["../up", "9lives", "a b", "translation", "speech", "taken"])
def test_new_task_refuses_a_bad_or_used_name(name):
    Path("taken").mkdir()
    with pytest.raises(seqkit.UserError):
        write_package(name)
    assert [path.name for path in Path().iterdir()] == ["taken"]


def test_a_sections_own_defaults_hold_when_another_of_its_settings_is_given(monkeypatch):
    from seqkit.loading import open_recipe

    monkeypatch.syspath_prepend(write_package("defaults"))
    model = open_recipe(
        "defaults/recipe.yaml", {"task": "seqkit_defaults:DefaultsTask", "model.cell": "gru"}
    ).recipe.model
    assert (model.cell, model.hidden_size) == ("gru", 64)
    assert "model.hidden_size: 64" in reference.task_settings("seqkit_defaults:DefaultsTask")


def test_the_schema_takes_all_shipped_recipes_and_knows_each_tasks_settings(install):
    install("more", "[seqkit.cells]\nmine = more:Cell")
    validator = jsonschema.Draft202012Validator(reference.json_schema())
    for name, path in shipped_recipes().items():
        validator.validate(parse_yaml(path.read_text(), name))
    assert validator.is_valid({"task": "forecasting", "horizon": 3, "model": {"cell": "mine"}, "trainer.max_epochs": 2})
    for wrong in ({"task": "tagging", "horizon": 3}, {"task": "tagging", "model": {"cell": "lsmt"}}, {"task": "tag"}):
        assert not validator.is_valid(wrong)


def test_the_settings_reference_is_current():
    generated = subprocess.run([sys.executable, "-m", "seqkit.reference"], capture_output=True, check=True).stdout
    assert generated == (ROOT / "docs/settings.md").read_bytes(), "run `make docs`"


def test_the_public_names_are_exactly_those_documented():
    import importlib
    import tomllib

    sections = re.findall(
        r"^### `([\w.]+)`\n(.*?)(?=^#|\Z)", (ROOT / "docs/library.md").read_text(), re.DOTALL | re.MULTILINE
    )
    for module, table in sections:
        documented = {
            name for row in re.findall(r"^\| (`.*?) \|", table, re.MULTILINE) for name in re.findall(r"`(\w+)", row)
        }
        assert documented == set(importlib.import_module(module).__all__), module
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    assert {line.removeprefix("** -> ") for line in contracts[-1]["ignored_imports"]} <= dict(sections).keys()


def test_the_guide_quotes_the_example_as_it_is():
    source = (ROOT / "examples/reading/seqkit_reading/task.py").read_text()
    for marker in ("class ReadingRecipe", "def learn", "def encode", "def loss", "def predict"):
        assert " ".join(code_in("plugins.md", marker).split()) in " ".join(source.split())
