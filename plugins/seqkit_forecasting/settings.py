from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from seqkit.recipe import Recipe
from seqkit.sections import CellName, Probability
from seqkit.settings import Settings, refusal

Amount = Annotated[int, Field(ge=1, strict=True)] | Annotated[float, Field(gt=0, lt=1)]


class SplitSettings(Settings):
    """Each is a number of time steps, or a share of them. They follow each other in this order."""

    train: Amount | None = None
    """By default all that the others leave. If it is set, steps after the test period go unused."""
    valid: Amount = 0.1
    """Split off data.train unless data.valid is set."""
    test: Amount = 0.2
    """Split off data.train unless data.test or data.valid is set."""


class ForecasterSettings(Settings):
    method: Literal["direct", "iterated"] = "direct"
    """direct writes all segments of the future at once; iterated feeds each back to get the next."""
    segment: PositiveInt | None = None
    """The time steps that make one recurrent step. By default a day or a week, or a thirtieth of the context."""
    variables: Literal["separate", "joint"] = "separate"
    """Whether each variable is forecast from its own past, with shared weights, or from that of all."""
    cell: CellName = "gru"
    """The recurrent cell."""
    hidden_size: PositiveInt = 128
    """The size of a layer's output. The default follows the corpus size."""
    layers: PositiveInt = 1
    """The depth."""
    dropout: Probability = 0.3
    """Between layers and before the output. The default follows the corpus size."""


class ForecastingRecipe(Recipe):
    reading_settings: ClassVar[tuple[str, ...]] = ("day_first", "decimal")
    model_only_settings: ClassVar[tuple[str, ...]] = ("model", "bands")

    horizon: Annotated[int, Field(ge=1, le=2048)] | None = None
    """The time steps to forecast. By default a month of daily data, a day of finer data, and a year of monthly."""
    context: Annotated[int, Field(ge=2, le=4096)] | None = None
    """The time steps that a forecast reads. By default it follows the horizon and the length of the series."""
    bands: Annotated[list[Annotated[int, Field(ge=1, le=99)]], Field(min_length=1)] = [80]
    """For each band, the per cent of true values that it should hold. 80 runs from the 0.1 to the 0.9 quantile."""
    day_first: bool | None = None
    """Whether 01/02/2020 is in February. By default the whole column must settle it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. By default the whole table must settle it."""
    split: SplitSettings = SplitSettings()
    model: ForecasterSettings = ForecasterSettings()

    @model_validator(mode="after")
    def _narrowest_first(self) -> Self:
        if self.bands != sorted(set(self.bands)):
            raise refusal("bands", "should rise, as in [50, 80, 95]")
        return self
