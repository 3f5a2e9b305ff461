"""How sure a score is: bootstrap intervals, and a paired test between two models (Koehn, 2004)."""

import numpy as np

from seqkit.console import counting
from seqkit.errors import UserError
from seqkit.infer.evaluation import Evaluation
from seqkit.task import Scores


def bootstrap(evaluation: Evaluation, samples: int, other: Evaluation | None = None) -> Scores:
    """95% intervals of each metric. With `other`, its scores on the same samples, and two-sided p-values."""
    task, rng = evaluation.task, np.random.default_rng(0)
    if not (evaluation.predicts and task.has_independent_records):
        raise UserError(
            f"bootstrap and against need a task that scores independent examples, unlike {task.recipe.task}."
        )
    predictions, records = evaluation.answered()
    systems = [predictions, *([other.answered()[0]] if other else [])]
    names = list(task.metrics())

    def scores(rows: list[int]) -> list[list[float]]:
        found = (task.score([system[at] for at in rows], [records[at] for at in rows]) for system in systems)
        return [[float(each[name]) for name in names] for each in found]

    own = []
    with counting("resampling", samples) as advance:
        for sample in range(samples):
            rows = rng.integers(len(records), size=len(records)).tolist()
            own += [scores(rows)] if sample % evaluation.ranks.size == evaluation.ranks.rank else []
            advance(1)
    draws = np.array(evaluation.ranks.rejoin(own))  # [sample, system, metric]
    whole, results = np.array(scores(list(range(len(records))))), Scores()
    for at, name in enumerate(names):
        results[f"test/{name}_low"], results[f"test/{name}_high"] = np.quantile(
            draws[:, 0, at], (0.025, 0.975)
        ).tolist()
        if other:
            differences, observed = draws[:, 0, at] - draws[:, 1, at], whole[0, at] - whole[1, at]
            as_extreme = int((abs(differences - differences.mean()) >= abs(observed)).sum())
            results |= {
                f"against/{name}": float(whole[1, at]),
                f"against/{name}_p_value": (as_extreme + 1) / (samples + 1),
            }
    return results
