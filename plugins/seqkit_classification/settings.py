from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveFloat

from seqkit.sections import ReaderRecipe, ReaderSettings
from seqkit.settings import Only


class ClassifierSettings(ReaderSettings):
    pooling: Literal["max", "mean", "last", "attention"] = "max"
    """How the encoder's outputs become one vector."""


class ClassificationRecipe(ReaderRecipe):
    inference_settings: ClassVar[tuple[str, ...]] = (*ReaderRecipe.inference_settings, "threshold")

    model: ClassifierSettings = ClassifierSettings()
    multi_label: bool = False
    """Whether an example has any number of labels, and not exactly one."""
    label_separator: Annotated[str, Field(min_length=1), Only("multi_label", True)] = ","
    """What stands between the labels in a cell, and in predictions."""
    threshold: Annotated[float, Field(gt=0, lt=1), Only("multi_label", True)] = 0.5
    """The probability from which a label is predicted."""
    class_weights: Literal["balanced"] | dict[str, PositiveFloat] = {}
    """Each label's weight in the loss, 1 if it is not named; balanced gives all labels the same total weight."""
