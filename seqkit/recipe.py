"""The settings that every task has. A task adds its own sections in a subclass of `Recipe`."""

import codecs
import os
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from seqkit.settings import Settings, flatten, is_under, refusal

__all__ = ["Recipe", "ValidationSettings"]

SPLITS = ("train", "valid", "test")
HARDWARE_SETTINGS = ("trainer.accelerator", "trainer.devices", "trainer.num_nodes")
Source = str | dict[str, str]
Precision = Literal["auto", "float32", "bfloat16", "int8"]


class MixedCorpus(Settings):
    train: Source
    """In the forms of data.train."""
    weight: Annotated[float, Field(gt=0, le=100)] = 1.0
    """How often each example comes in an epoch. Below 1, an evenly spread part of the corpus is used."""
    tag: str = ""
    """Text to put before each input, such as <news> or <2fr>."""


class DataSettings(Settings):
    dir: Path | None = None
    """The folder at which the splits' relative paths start."""
    train: Source | None = None
    """A table (a path, a glob or hf://owner/name), or a line-aligned file for each field."""
    valid: Source | None = None
    """Validation data, in the same forms. Without it, some is split off the training data."""
    test: Source | None = None
    """Test data, in the same forms."""
    mix: list[MixedCorpus] = []
    """Further training corpora, each {train, weight, tag}."""
    columns: dict[str, int | str | list[int | str]] = {}
    """For each field, its column's name, or its position counted from 1; a list where a field takes several."""
    media: str | None = None
    """The folder or tar that holds the audio or images that tables name. By default they lie beside the table."""
    header: bool | None = None
    """Whether CSV and TSV files have a header row. By default the first rows decide."""
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    """The character between columns. By default a tab, comma, semicolon or bar, whichever fits."""
    encoding: str = "utf-8"
    """The text files' encoding."""
    max_length: PositiveInt | None = None
    """Longer training examples are counted and left out. By default 4,096, or less if the task says so."""
    batch_tokens: PositiveInt = 2048
    """Rows times longest sequence, for one update. The default follows the corpus size."""
    cache: Path | None = None
    """The folder that keeps encoded data and features between runs. By default ~/.cache/seqkit."""
    sample: PositiveInt | None = None
    """While `train` is not set, train on this many synthetic examples that the task makes."""

    @property
    def cache_folder(self) -> Path:
        return self.cache or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "seqkit").expanduser()

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError("Python knows no such encoding; common ones are utf-16, cp1252 and gb18030") from None
        return codecs.lookup(name).name

    @field_validator("columns")
    @classmethod
    def _positions_from_one(cls, columns: dict[str, Any]) -> dict[str, Any]:
        named = (column for each in columns.values() for column in (each if isinstance(each, list) else [each]))
        if any(isinstance(column, int) and column < 1 for column in named):
            raise ValueError("the first column is 1")
        return columns


class OptimizerSettings(Settings):
    name: str = "adamw"
    """An optimiser of torch.optim, in any letter case, or the import path of another."""
    lr: PositiveFloat = 0.004
    """The learning rate at the end of warm-up."""
    weight_decay: NonNegativeFloat = 0.01
    """The optimiser's weight decay, on matrices only. The default is 0 for any but adamw."""
    args: dict[str, Any] = {}
    """Other arguments of the optimiser, such as betas or momentum."""
    l1: NonNegativeFloat = 0.0
    """Adds l1 × Σ|w| over the matrices to the loss per token."""
    l2: NonNegativeFloat = 0.0
    """Adds l2 × Σw² over the matrices to the loss per token."""
    average: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Validate and keep a moving average of the weights, with this decay for each update, as in 0.999."""
    schedule: Literal["linear", "cosine", "inverse_sqrt", "constant"] = "linear"
    """How the rate decays after warm-up. linear and cosine reach zero at the end of the run."""
    warmup_steps: NonNegativeInt | None = None
    """Updates over which the rate rises. By default a tenth of the run, and at most 4,000."""

    @model_validator(mode="after")
    def _no_second_spelling(self) -> Self:
        for name in self.args.keys() & {"lr", "weight_decay"}:
            raise refusal("args", f"cannot hold {name}: set optimizer.{name}")
        return self


class ValidationSettings(Settings):
    metric: str | None = None
    """The score that picks the best model: loss, or one of the task's. By default the task's first."""
    every_steps: PositiveInt | None = None
    """Updates between validations. By default an epoch, but 20 times a run at most and every 5,000 at least."""
    max_examples: PositiveInt = 1000
    """Validate on no more examples than this, evenly spread over the set."""
    share: Annotated[float, Field(gt=0, le=0.5)] = 0.05
    """Without data.valid, this much of the training data is split off, up to max_examples."""
    patience: PositiveInt | None = None
    """Stop after this many validations in a row without a better score."""


class CheckpointSettings(Settings):
    every_steps: PositiveInt | None = None
    """Also write last.ckpt every so many updates. It is always written after a validation."""
    every_minutes: PositiveFloat = 10.0
    """Also write last.ckpt when it is this old."""


class TrainerSettings(Settings):
    """Lightning's Trainer arguments, under their own names. These are the ones with defaults of ours."""

    model_config = ConfigDict(extra="allow")

    accelerator: Literal["auto", "cpu", "cuda", "gpu"] = "auto"
    """auto is a GPU if there is one."""
    devices: PositiveInt | Annotated[list[NonNegativeInt], Field(min_length=1)] | Literal["auto"] | None = None
    """Processes on this machine, or a list of GPUs; auto is all GPUs. By default 1, or what a launcher started."""
    num_nodes: PositiveInt | None = None
    """Machines. torchrun and srun tell their number, so this only checks it."""
    strategy: Literal["auto", "ddp", "ddp_find_unused_parameters_true"] = "auto"
    """Several devices always use DDP. The last choice is for a model that uses some weights in only some steps."""
    max_epochs: PositiveInt | None = None
    """Passes over the training data. Without it or max_steps, the number follows the corpus size."""
    max_steps: PositiveInt | None = None
    """Updates in all."""
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"] = "auto"
    """auto is bf16-mixed where the hardware has it, else 16-mixed on a GPU and 32-true on a CPU."""
    gradient_clip_val: NonNegativeFloat | None = 1.0
    """The largest norm of the gradient per token; 0 or null turns clipping off."""
    accumulate_grad_batches: PositiveInt = 1
    """Split each update into this many passes. It saves memory, and leaves the update as it is."""
    logger: bool | str | dict[str, Any] | list[str | dict[str, Any]] = True
    """Loggers beside the CSV one: tensorboard, or {class_path, init_args}. false logs nothing."""
    callbacks: list[str | dict[str, Any]] = []
    """Lightning callbacks, each a class name or {class_path, init_args}."""

    @field_validator("precision", mode="before")
    @classmethod
    def _lightning_shorthand(cls, precision: object) -> object:
        return {"32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}.get(str(precision), precision)

    @field_validator("devices", mode="before")
    @classmethod
    def _lightning_all_devices(cls, devices: object) -> object:
        return "auto" if devices == -1 else devices

    @field_validator("max_epochs", "max_steps", mode="before")
    @classmethod
    def _lightning_no_limit(cls, limit: object) -> object:
        return None if limit == -1 else limit


class Recipe(Settings):
    inference_settings: ClassVar[tuple[str, ...]] = ("precision", "batch_size", "max_input_length", "search")
    """The settings and sections that may change after training."""
    reading_settings: ClassVar[tuple[str, ...]] = ()
    """The task's settings that say how a file is read. They decide a run, and may differ for a later file."""
    model_only_settings: ClassVar[tuple[str, ...]] = ()
    """The task's settings and sections that `learn` and `encode` never read, so that the cache outlives a change."""

    task: str
    """The task's name; `seqkit tasks` lists them."""
    out: str | None = None
    """The run folder. By default the first free one of runs/NAME, runs/NAME-2 and so on."""
    seed: NonNegativeInt = 1
    """Decides the first weights, the order of the data and dropout."""
    precision: Precision = "auto"
    """For test and predict. auto is bfloat16 where the hardware has it, else float32. int8 is for x86 CPUs."""
    batch_size: PositiveInt | None = None
    """For test and predict: the most examples at a time. By default as many as suit the device."""
    max_input_length: PositiveInt = 4096
    """For test and predict: an input with more tokens is refused. None is ever cut."""
    cuda_graphs: bool = True
    """On a GPU, replay training steps as CUDA graphs. false runs the same code eagerly, for debugging."""
    report: bool = True
    """Write report.html at the end of the run."""
    start_from: Path | None = None
    """A trained model to fine-tune. Its tokenisers and labels stay, and its settings are the defaults."""
    freeze: list[str] = []
    """Parts of the model that do not train, such as encoder or writer.decoder. * stands for any text."""
    data: DataSettings = DataSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    validation: ValidationSettings = ValidationSettings()
    checkpoint: CheckpointSettings = CheckpointSettings()
    trainer: TrainerSettings = TrainerSettings()

    @property
    def feature_cache(self) -> Path | None:
        """Only training keeps features: what `predict` reads is never stored."""
        return self.data.cache_folder / "features" if self.data.train is not None or self.data.sample else None

    def task_files(self) -> dict[str, Path]:
        """The files that settings outside `data` name, such as word vectors."""
        named = flatten(self.model_dump(exclude={"data"}))
        listed = {
            f"{name}.{at}": each
            for name, value in named.items()
            if isinstance(value, list)
            for at, each in enumerate(value)
        }
        return {name: value for name, value in (named | listed).items() if isinstance(value, Path)}

    def encoding_settings(self) -> dict[str, Any]:
        """By dotted name, the task's own settings that may decide its examples. Files count by their content."""
        own = type(self).model_fields.keys() - Recipe.model_fields.keys()
        ignored = (*self.inference_settings, *self.model_only_settings, *self.task_files())
        settings = flatten(self.model_dump(mode="json", include=own))
        return {name: value for name, value in settings.items() if value is not None and not is_under(name, ignored)}
