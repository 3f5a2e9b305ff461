"""Music as text: a step is its pitches from the top down, then a bar line, as in `72 67 64 48 |`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seqkit import UserError
from seqkit.data import DataFile, Placed
from seqkit.extras import import_extra

STEP_END = "|"
TOKENS = [STEP_END, *map(str, range(128))]

_SPLIT_KEYS = {"train": ("train",), "valid": ("valid", "validation", "val", "dev"), "test": ("test",)}
_TICKS_PER_STEP, _VELOCITY = 480, 80


def notes(value: Any) -> str:
    """The parser of a piece: a list of steps, or its text. One order of pitches gives a chord one spelling."""
    steps = value if isinstance(value, list) else _steps(str(value or ""))
    if not all(isinstance(step, list) and all(_spelt(pitch) in TOKENS[1:] for pitch in step) for step in steps):
        raise ValueError("should be steps of MIDI pitches from 0 to 127, as in 72 67 64 | 71 67 62 |")
    return " ".join(" ".join([*sorted(set(map(_spelt, step)), key=int, reverse=True), STEP_END]) for step in steps)


def _spelt(pitch: object) -> str:
    return str(pitch).removesuffix(".0")


def _steps(piece: str) -> list[list[str]]:
    *whole, last = (step.split() for step in piece.split(STEP_END))
    return [*whole, last] if last else whole


def read_pieces(file: DataFile) -> Iterator[Placed]:
    """A list of pieces, or an object with such a list for each split."""
    content = file.json()
    if isinstance(content, dict):
        key = next((key for key in _SPLIT_KEYS[file.split] if key in content), file.split)
        file.report(f"{file.path}: the pieces under {key}")
        content = content.get(key)
    if not isinstance(content, list):
        raise UserError(f"{file.path} should hold a list of pieces, by itself or under the key {file.split}.")
    return ((f"{file.path}, {file.split} piece {number}", {"text": piece}) for number, piece in enumerate(content, 1))


def write_midi(piece: str, path: Path) -> None:
    """A step is a quarter note, and a pitch that stays is held."""
    mido = import_extra("mido", "mido", "MIDI files")
    track, wait = mido.MidiTrack([mido.MetaMessage("set_tempo", tempo=mido.bpm2tempo(80))]), 0
    sounding: set[int] = set()
    for step in [*_steps(piece), []]:
        pitches = set(map(int, step))
        for kind, changed in (("note_off", sounding - pitches), ("note_on", pitches - sounding)):
            for pitch in sorted(changed):
                track.append(mido.Message(kind, note=pitch, velocity=_VELOCITY, time=wait))
                wait = 0
        sounding, wait = pitches, wait + _TICKS_PER_STEP
    try:
        mido.MidiFile(type=0, ticks_per_beat=_TICKS_PER_STEP, tracks=[track]).save(path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
