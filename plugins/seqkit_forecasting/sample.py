"""A synthetic daily series: a weekly and a yearly season, a drifting level, and noise."""

from typing import Any

import numpy as np


def sample_series(days: int) -> dict[str, Any]:
    rng, day = np.random.default_rng(0), np.arange(days)
    level = 200 + 30 * np.sin(2 * np.pi * day / 365.25) + rng.normal(0, 1, days).cumsum()
    week = np.array([1.0, 1.15, 1.35, 0.7, 0.85, 0.9, 0.95])[day % 7]
    visitors = (level * week + rng.normal(0, 8, days)).round()
    return {"time": (np.datetime64("2015-01-01") + day).tolist(), "values": {"visitors": visitors}}
