"""The settings of `seqkit serve` itself."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from seqkit.settings import Settings


class ServeSettings(Settings):
    host: str = "127.0.0.1"
    """The address to listen at. 0.0.0.0 opens the model to the network, without a password."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    """0 is any free one."""
    max_body_bytes: PositiveInt = 10_000_000
    """A larger request gets 413."""
    max_inputs: PositiveInt = 256
    """A request with more inputs gets 422."""
    max_characters: PositiveInt = 10_000
    """A longer text gets 422."""
    max_total_characters: PositiveInt = 100_000
    """A request whose texts have more gets 422."""
    max_seconds: PositiveFloat = 600
    """A request whose recordings have more gets 422."""
    max_megapixels: PositiveFloat = 64
    """A request whose pictures have more gets 422."""
    max_queue: PositiveInt = 256
    """While so many requests are open, a further one gets 503."""
