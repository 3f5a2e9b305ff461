"""From an audio file to log-mel frames."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import soundfile
import soxr
import torch
from numpy.typing import NDArray

from seqkit.data import FileField, Media
from seqkit_speech.settings import AudioSettings

Samples = NDArray[np.float32]

FRAMES_A_SECOND = 100

_ENDINGS = (".aif", ".aiff", ".flac", ".mp3", ".oga", ".ogg", ".opus", ".sph", ".wav")
_WINDOW_SECONDS, _BLOCK_SECONDS = 0.025, 10
_DYNAMIC_RANGE = 1e-7  # quieter than this beside the loudest is silence, whether hiss or digital zero
_PAUSE_FRAMES = 30


@contextmanager
def _opened(file: Media) -> Iterator[Any]:
    try:
        with file.open() as stream, soundfile.SoundFile(stream) as sound:
            yield sound
    except soundfile.LibsndfileError as error:
        raise file.unreadable(f"it is damaged, or not WAV, FLAC, Ogg or MP3 ({error.error_string})") from None


def seconds_and_rate(file: Media) -> tuple[float, int]:
    with _opened(file) as sound:
        return sound.frames / sound.samplerate, sound.samplerate


audio_file = FileField(_ENDINGS, lambda file: {"seconds": seconds_and_rate(file)[0]})


def _blocks(file: Media, rate: int) -> Iterator[Samples]:
    """One channel at this rate, a few seconds at a time."""
    with _opened(file) as sound:
        resampler, is_last = soxr.ResampleStream(sound.samplerate, rate, 1), False
        while not is_last:
            block = sound.read(_BLOCK_SECONDS * sound.samplerate, "float32", always_2d=True).mean(1)
            if not np.isfinite(block).all():
                raise file.unreadable("some of its samples are not numbers")
            is_last = not len(block)
            yield block if sound.samplerate == rate else resampler.resample_chunk(block, last=is_last)


def read_samples(file: Media, rate: int) -> Samples:
    samples = np.concatenate(list(_blocks(file, rate)))
    if not len(samples):
        raise file.unreadable("it holds no sound")
    return samples


def pieces(file: Media, rate: int, most_frames: int) -> Iterator[tuple[float, Samples]]:
    """A recording of any length, cut in its quietest moments: each piece's start in seconds, and its samples."""
    hop, start, waiting = rate // FRAMES_A_SECOND, 0, np.zeros(0, np.float32)
    for block in _blocks(file, rate):
        waiting = np.concatenate([waiting, block])
        while len(waiting) > most_frames * hop:
            energy = np.square(waiting[: most_frames * hop]).reshape(-1, hop).mean(1)
            around = np.convolve(energy, np.hanning(_PAUSE_FRAMES), "same")
            earliest = most_frames // 4
            cut = hop * (earliest + int(around[earliest : -_PAUSE_FRAMES // 2].argmin()))
            yield start / rate, waiting[:cut]
            start, waiting = start + cut, waiting[cut:]
    if len(waiting):
        yield start / rate, waiting


def log_mel(samples: Samples, settings: AudioSettings) -> NDArray[np.float16]:
    """[frame, mel], less each band's mean over the clip, so that loudness and microphone matter little."""
    window, filters = _analysis(settings.sample_rate, settings.mels)
    hop, size = settings.sample_rate // FRAMES_A_SECOND, 2 * (len(filters) - 1)
    with torch.autocast("cpu", enabled=False):
        waveform = torch.from_numpy(samples)
        spectrum = torch.stft(waveform, size, hop, len(window), window, pad_mode="constant", return_complex=True)
        power = (spectrum.real.square() + spectrum.imag.square()).T @ filters
    logs = (power + power.max() * _DYNAMIC_RANGE + 1e-20).log()
    return ((logs - logs.mean(0)) / 3).half().numpy()  # about unit variance


def band_centres(settings: AudioSettings) -> NDArray[np.float64]:
    """In Hz."""
    return _band_edges(settings.sample_rate, settings.mels)[1:-1]


def _band_edges(rate: int, mels: int) -> NDArray[np.float64]:
    """Evenly spaced in log(1 + f / 700), which is the mel scale."""
    return 700 * np.expm1(np.linspace(np.log1p(40 / 700), np.log1p(0.475 * rate / 700), mels + 2))


@cache
def _analysis(rate: int, mels: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The window, and triangular filters [frequency, mel]."""
    length, edges = int(_WINDOW_SECONDS * rate), _band_edges(rate, mels)
    frequencies = np.fft.rfftfreq(1 << (length - 1).bit_length(), 1 / rate)
    filters = np.stack([np.interp(frequencies, edges[at : at + 3], (0, 1, 0)) for at in range(mels)], 1)
    return torch.hann_window(length), torch.from_numpy(filters).float()
