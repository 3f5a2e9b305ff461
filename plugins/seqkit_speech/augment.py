"""Speed perturbation (Ko et al., 2015) and SpecAugment (Park et al., 2019), on cached log-mel frames."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqkit_speech.audio import FRAMES_A_SECOND
from seqkit_speech.settings import AugmentSettings


def augment_frames(
    frames: NDArray[Any], centres: NDArray[Any], fewest: int, settings: AugmentSettings, rng: np.random.Generator
) -> NDArray[np.float32]:
    """frames [time, mel], whose bands lie at `centres` Hz -> a variant with at least `fewest` frames."""
    speed, tempo = (1 + rng.uniform(-most, most) for most in (settings.speed, settings.tempo))
    # Playing a clip faster shortens it, and raises each frequency by the same factor.
    length = max(fewest, round(len(frames) / (speed * tempo)))
    frames = _rows_at(frames.astype(np.float32), np.linspace(0, len(frames) - 1, length))
    frames = _rows_at(frames.T, np.interp(centres / speed, centres, np.arange(len(centres)))).T

    for _ in range(settings.frequency_masks):
        frames[:, _random_span(len(centres), int(settings.frequency_mask_share * len(centres)), rng)] = 0
    for _ in range(int(settings.time_masks_per_second * length / FRAMES_A_SECOND + rng.random())):
        frames[_random_span(length, min(settings.time_mask_frames, length // 5), rng)] = 0
    return frames


def _rows_at(rows: NDArray[np.float32], positions: NDArray[Any]) -> NDArray[np.float32]:
    """Linear interpolation between rows."""
    below = positions.astype(int)
    share = (positions - below).astype(np.float32)[:, None]
    mixed: NDArray[np.float32] = rows[below] * (1 - share) + rows[np.minimum(below + 1, len(rows) - 1)] * share
    return mixed


def _random_span(size: int, most: int, rng: np.random.Generator) -> slice:
    width = int(rng.integers(most + 1))
    start = int(rng.integers(size - width + 1))
    return slice(start, start + width)
