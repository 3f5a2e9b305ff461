from typing import Annotated, ClassVar, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from seqkit.sections import Probability, ReaderRecipe, ReaderSettings
from seqkit.settings import Only


class ClassifierSettings(ReaderSettings):
    pooling: Literal["max", "mean", "last", "attention"] = "max"
    """How the encoder's outputs become one vector."""
    members: Annotated[int, Field(ge=1, le=100)] = 1
    """Train this many networks side by side and average their probabilities, which steadies a small data set."""
    embedding_size: PositiveInt = 64
    """The size of a token's vector, or of a projected frame."""
    hidden_size: Annotated[int, Field(ge=2)] = 128
    """The size of a layer's output; two directions have half each."""
    spelling_size: NonNegativeInt = 0
    """The size of what is read from each word's characters; 0 reads none. Only words have it."""
    ngrams: bool = True
    """Add to each word's embedding those of its character n-grams and of the word n-grams that it ends."""
    token_dropout: Probability = 0.2
    """In training, the share of tokens that become <unk>, or of feature values that are dropped."""


class ClassificationRecipe(ReaderRecipe):
    inference_settings: ClassVar[tuple[str, ...]] = (*ReaderRecipe.inference_settings, "threshold")

    model: ClassifierSettings = ClassifierSettings()
    sample_gap: Annotated[int, Field(ge=10, le=4000)] | None = None
    """Makes data.sample a test of long memory: the label is the first word, and up to this many digits follow it."""
    multi_label: bool = False
    """Whether an example has any number of labels, and not exactly one."""
    label_separator: Annotated[str, Field(min_length=1), Only("multi_label", True)] = ","
    """What stands between the labels in a cell, and in predictions."""
    threshold: Annotated[float, Field(gt=0, lt=1), Only("multi_label", True)] = 0.5
    """The probability from which a label is predicted."""
    label_variants: Literal["refuse", "merge", "keep"] = "refuse"
    """What training does with labels that differ only in letter case, spacing or a final .0."""
    class_weights: Literal["balanced"] | dict[str, PositiveFloat] = {}
    """Each label's weight in the loss, 1 if it is not named; balanced gives all labels the same total weight."""
