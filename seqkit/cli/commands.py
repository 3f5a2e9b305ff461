"""The commands. Each imports what it needs when it runs, so that `--help` answers at once."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any

import typer

import seqkit
from seqkit.cli import output
from seqkit.errors import UserError
from seqkit.job import is_first_process

app = typer.Typer(
    help="Recurrent sequence models in one command. Try: seqkit fit translate",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Recipe = Annotated[str, typer.Argument(metavar="RECIPE", help="A YAML file, or a shipped recipe's name.")]
Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A run folder, the model folder in it, or hf://owner/name.")
]
Settings = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Settings; values are YAML.")]
Name = Annotated[str | None, typer.Argument(metavar="[NAME]")]
AsJson = Annotated[bool, typer.Option("--json", help="Write JSON.")]

_SETTING = re.compile(r"([\w.-]+)=(.*)", re.DOTALL)


def _overrides(arguments: list[str] | None) -> dict[str, Any]:
    from seqkit.loading import Typed
    from seqkit.yamlio import parse_yaml

    overrides = {}
    for argument in arguments or ():
        if not (match := _SETTING.fullmatch(argument)):
            raise UserError(f"{argument} should be KEY=VALUE, as in trainer.max_epochs=3.")
        key, text = match.groups()
        overrides[key] = parse_yaml(text, argument) if text.startswith("{") else Typed(text)
    return overrides


def _split_off_settings(arguments: list[str] | None) -> tuple[list[str], dict[str, Any]]:
    settings = [each for each in arguments or () if _SETTING.fullmatch(each) and not os.path.exists(each)]
    return [each for each in arguments or () if each not in settings], _overrides(settings)


@app.command()
def fit(recipe: Recipe, settings: Settings = None) -> None:
    """Train, then test. The same command again resumes."""
    run = seqkit.fit(recipe, _overrides(settings))
    if is_first_process():
        output.print_run(run)


@app.command()
def test(model: Model, settings: Settings = None, as_json: AsJson = False) -> None:
    """Score a model; on other data with data.test=FILE."""
    from seqkit.train.testing import test_on_ranks

    scores, tables = test_on_ranks(model, _overrides(settings))
    if is_first_process():
        print(json.dumps(scores) if as_json else output.results(scores, tables))


@app.command()
def predict(
    model: Model,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]... [KEY=VALUE]...", help="Standard input by default.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write one line for each line, clip or image. shard=I/N takes part I of N, counted from 0."""
    from seqkit.cli.predictions import write_predictions
    from seqkit.infer.stream import Shard, read_inputs
    from seqkit.memory import keep_few_kernels

    names, overrides = _split_off_settings(arguments)
    files = [Path(name) for name in names if name != "-"]
    shard = Shard.parse(str(overrides.pop("shard"))) if "shard" in overrides else None
    keep_few_kernels()
    predictor = seqkit.load(model, overrides)
    if predictor.task.recipe.data.test is not None:
        raise UserError("data.test is for `seqkit test`. Give predict its input as FILE.")
    write_predictions(predictor, read_inputs(predictor.task, files, shard), as_json)


@app.command()
def plot(
    kind: Annotated[
        str, typer.Argument(metavar="KIND", help="curves, gradients, gates, attention, confusion, ctc or forecast.")
    ],
    model: Model,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[INPUT] [KEY=VALUE]...", help="A text or a file; for curves and gradients, more runs."),
    ] = None,
) -> None:
    """Draw a picture into KIND.png, or into out=FILE, as PNG or SVG."""
    from seqkit.plots import canvas, kinds

    others, overrides = _split_off_settings(arguments)
    models, inputs = ([model, *others], []) if kind in kinds.COMPARING_KINDS else ([model], others)
    if len(inputs) > 1:
        raise UserError("plot takes one input. Put a text in quotes.")
    canvas.picture_kind(out := Path(overrides.pop("out", f"{kind}.png")).expanduser())
    canvas.save(seqkit.plot(kind, models, next(iter(inputs), None), overrides), out)
    print(out)


@app.command()
def export(model: Model, settings: Settings = None) -> None:
    """Write a model as ONNX graphs into the run's onnx folder, or into out=FOLDER."""
    print(seqkit.export(model, _overrides(settings)))


@app.command()
def serve(model: Model, settings: Settings = None) -> None:
    """Answer requests over HTTP, by default at host=127.0.0.1 port=8000."""
    from seqkit.serving.server import serve_model

    serve_model(model, _overrides(settings))


@app.command()
def check(recipe: Recipe, settings: Settings = None) -> None:
    """Validate a recipe and report on its data, without training."""
    print(seqkit.check(recipe, _overrides(settings)))


@app.command()
def prepare(recipe: Recipe, settings: Settings = None) -> None:
    """Build a recipe's tokenisers and caches, and print where they are."""
    print(seqkit.prepare(recipe, _overrides(settings)))


@app.command()
def tasks(name: Name = None) -> None:
    """List the installed tasks, or one task's settings."""
    from seqkit.reference import task_settings

    print(task_settings(name) if name else output.task_list())


@app.command()
def schema() -> None:
    """Print a JSON Schema of all installed tasks' recipes, for completion in editors."""
    from seqkit.reference import json_schema

    print(json.dumps(json_schema(), indent=1))


@app.command()
def new_task(name: Annotated[str, typer.Argument(metavar="NAME")]) -> None:
    """Write an installable plugin package in ./NAME, with the task NAME."""
    from seqkit.cli.scaffold import write_package

    folder = write_package(name)
    print(f"Wrote {folder}/. Next:\n  pip install -e {folder}\n  seqkit fit {folder}/recipe.yaml\n  pytest {folder}")


@app.command()
def recipes(name: Name = None) -> None:
    """List the shipped recipes, or print one to start from."""
    from seqkit.registry import find_recipe

    print(find_recipe(name).read_text("utf-8").rstrip() if name else output.recipe_list())
