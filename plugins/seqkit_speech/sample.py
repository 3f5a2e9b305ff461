"""Synthetic speech: made-up words of two syllables, from a buzz shaped by two formants."""

import io

import numpy as np
import soundfile
from numpy.typing import NDArray

from seqkit.data import EmbeddedFile

_RATE = 16_000
_VOWELS = {"a": (750, 1250), "e": (480, 1950), "i": (290, 2350), "o": (460, 850), "u": (300, 700)}  # formants in Hz
_HUMS = {"m": (230, 1050), "n": (250, 1700), "l": (380, 1350)}
_HISSES = {"s": (5500, 6800), "f": (2600, 4000), "h": (1000, 1700)}
_WORDS = "sola mefi nuha lisu fano hemu salim fenul minos lufe hosi nemaf".split()


def sample_clips(count: int) -> list[tuple[EmbeddedFile, str]]:
    """Each clip has its own pitch, pace, vocal tract and noise."""
    clips = []
    for number in range(count):
        rng = np.random.default_rng(number)
        text = " ".join(rng.choice(_WORDS, rng.integers(1, 5)))
        pitch, pace, tract = rng.uniform(95, 230), rng.uniform(0.07, 0.11), rng.uniform(0.92, 1.1)
        sounds = [_sound(letter, pace * rng.uniform(0.8, 1.2), pitch, tract, rng) for letter in f" {text} "]
        samples = np.concatenate(sounds)
        soundfile.write(file := io.BytesIO(), samples + rng.normal(0, 0.003, len(samples)), _RATE, format="WAV")
        clips.append((EmbeddedFile(file.getvalue(), ".wav"), text))
    return clips


def _sound(letter: str, seconds: float, pitch: float, tract: float, rng: np.random.Generator) -> NDArray[np.float64]:
    length = 128 * round(seconds * _RATE / 128)
    if letter == " ":
        return np.zeros(length)
    source = rng.normal(size=length) if letter in _HISSES else 1.0 * (np.arange(length) % round(_RATE / pitch) == 0)
    frequencies, formants = np.fft.rfftfreq(length, 1 / _RATE), tract * np.array((_VOWELS | _HUMS | _HISSES)[letter])
    response = (1 / (1 + ((frequencies[:, None] - formants) / (50 + 0.04 * formants)) ** 2)).sum(1)
    shaped = np.fft.irfft(np.fft.rfft(source) * response, length)
    sound: NDArray[np.float64] = shaped / shaped.std() * np.hanning(length) ** 0.3
    return (0.1 if letter in _VOWELS else 0.04) * sound
