"""What a run remembers beside weights and optimiser state."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from seqkit.task import Scores
from seqkit.train.schedule import Schedule


@dataclass
class RunState:
    schedule: Schedule
    step: int = 0
    skipped_steps: int = 0
    stopped_early: bool = False
    best_step: int = 0
    best_scores: Scores = field(default_factory=dict)
    validations_since_best: int = 0
    first_loss: float | None = None
    seconds: float = 0.0
    timed_seconds: float = 0.0  # without validation and each start's first steps
    timed_tokens: int = 0

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        return replace(cls(**values), schedule=Schedule(**values["schedule"]))

    def is_complete(self, total_steps: int) -> bool:
        return self.stopped_early or self.step >= total_steps

    def tokens_per_second(self) -> float:
        return self.timed_tokens / self.timed_seconds if self.timed_seconds else 0.0
