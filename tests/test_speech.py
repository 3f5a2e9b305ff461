import io
import itertools
import json
import math
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import seqkit
from helpers import command
from seqkit.data import Media
from seqkit.loading import open_recipe
from seqkit.search import ctc_align, ctc_beam_search, ctc_greedy_search

soundfile, soxr, jiwer = map(pytest.importorskip, ("soundfile", "soxr", "jiwer"))

from seqkit_speech import audio, augment, fusion, sample, settings  # noqa: E402

SMALL = {
    "task": "speech_ctc",
    "precision": "float32",
    "audio.mels": 24,
    "model": {"channels": 8, "embedding_size": 48, "hidden_size": 64, "encoder_layers": 1, "dropout": 0.05},
    "augment": {"frequency_masks": 0, "time_masks_per_second": 0},
    "optimizer.lr": 0.01,
    "validation.every_steps": 1000,
    "trainer": {"max_steps": 250, "precision": "32-true", "accelerator": "cpu"},
}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    rows = []
    for number, (clip, text) in enumerate(sample.sample_clips(170)):
        (folder / f"s{number % 17}-{number}.wav").write_bytes(clip.content)
        rows.append((folder / f"s{number % 17}-{number}.wav", text))
    for split, some in (("train", rows[20:]), ("test", rows[:20])):
        (folder / f"{split}.tsv").write_text("".join(f"{path.name}\t{text}\n" for path, text in some))
    return rows


@pytest.fixture(scope="module")
def run(clips, tmp_path_factory):
    data = {"dir": clips[0][0].parent, "train": "train.tsv", "test": "test.tsv"}
    return seqkit.fit(SMALL, {"data": data, "out": tmp_path_factory.mktemp("speech") / "run"})


def test_pitfall_11_it_learns_and_its_error_rates_are_jiwers_on_the_written_output(run, clips):
    texts = [text for _, text in clips[:20]], (run.folder / "predictions.txt").read_text().splitlines()
    assert run.metrics["test/wer"] == jiwer.wer(*texts) < 0.15
    assert run.metrics["test/cer"] == jiwer.cer(*texts)


def test_pitfall_19_clips_that_cannot_train_are_named_and_left_out(clips, capsys):
    soundfile.write("short.wav", np.random.default_rng(0).normal(0, 0.1, 1300), 16_000)  # 9 frames, so 3 steps
    Path("broken.wav").write_text("no sound")
    rows = [("short.wav", "sol"), ("short.wav", "soo"), ("broken.wav", "sola"), ("absent.wav", "sola"), *clips[:12]]
    Path("a.tsv").write_text("".join(f"{path}\t{text}\n" for path, text in rows))
    Path("b.tsv").write_text("short.wav\tsola mefi\n")
    run = seqkit.fit(SMALL, {"data.train": "a.tsv", "data.valid": "b.tsv", "trainer.max_steps": 5})
    said = capsys.readouterr().err
    assert "dropped 3 examples" in said and "a.tsv:2: the clip has 9 frames, but its transcript needs 10" in said
    assert "a.tsv:3: cannot read" in said and "absent.wav: No such file" in said
    assert run.metrics["train/skipped_steps"] == 0 and math.isfinite(run.metrics["valid/loss"])


@pytest.mark.parametrize(
    ("name", "rate", "channels"),
    [("a.wav", 44_100, 2), ("a.FLAC", 48_000, 6), ("a.ogg", 22_050, 1), ("a.mp3", 32_000, 2)],
)
def test_pitfall_20_any_format_rate_and_channel_count_gives_the_same_words(run, clips, name, rate, channels):
    path, _ = clips[1]
    soundfile.write(name, np.tile(soxr.resample(soundfile.read(path)[0], 16_000, rate)[:, None] / 4, channels), rate)
    same, other = run.load().predict([path, name])
    assert same == other != ""


def test_audio_that_lacks_frequencies_of_the_training_data_gets_a_warning(run, clips):
    soundfile.write("phone.wav", soxr.resample(soundfile.read(clips[1][0])[0], 16_000, 8000), 8000)
    assert "8000 Hz" in run.load().predict_detailed(["phone.wav"])[0].warning


def test_pitfall_21_a_clip_is_heard_the_same_beside_longer_ones(run, clips):
    paths = [path for path, _ in clips[:20]]
    together, alone = (seqkit.load(run.folder, {"batch_size": size}).predict_detailed(paths) for size in (64, 1))
    assert [each.details["words"] for each in together] == [each.details["words"] for each in alone]
    assert [each.details["score"] for each in together] == pytest.approx(
        [each.details["score"] for each in alone], abs=1e-3
    )


def test_predict_gives_a_line_a_file_and_names_the_unreadable(run, clips):
    Path("bad.wav").write_bytes(b"RIFF")
    soundfile.write("empty.wav", np.zeros(0), 16_000)
    status, output, said = command("predict", run.folder, clips[0][0], "bad.wav", "empty.wav", "no.wav", clips[1][0])
    first, last = run.load().predict([clips[0][0], clips[1][0]])
    assert (status, output.split("\n")) == (2, [first, "", "", "", last, ""])
    assert all(name in said for name in ("bad.wav", "empty.wav", "no.wav")) and "Traceback" not in said


def joined(clips, repeats):
    """The recording's text, and the stretch of seconds in which each word's clip lies."""
    words, start = [], 0
    with soundfile.SoundFile("long.wav", "w", 16_000, 1) as file:
        for path, text in clips * repeats:
            file.write(samples := soundfile.read(path)[0])
            words += [(word, start / 16_000, (start + len(samples)) / 16_000) for word in text.split()]
            start += len(samples)
    return words


def test_a_long_recording_is_transcribed_in_pieces_with_its_words_at_their_times(run, clips):
    words = joined(clips[:40], 1)
    (found,) = run.load().predict_detailed(["long.wav"])
    assert jiwer.wer(" ".join(word for word, *_ in words), found.text) < 0.15
    timed = found.details["words"]
    assert [each["word"] for each in timed] == found.text.split()
    in_place = [
        any(word == each["word"] and start <= each["start"] < each["end"] <= end for word, start, end in words)
        for each in timed
    ]
    assert np.mean(in_place) > 0.85


def test_a_recording_is_read_in_bounded_memory_and_no_sample_is_lost(clips):
    seconds = joined(clips[:40], 12)[-1][-1]
    tracemalloc.start()
    heard = sum(len(samples) for _, samples in audio.pieces(Media(Path("long.wav")), 16_000, 400))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert heard == round(seconds * 16_000) and peak < heard * 4 / 8


def test_split_off_validation_has_speakers_of_its_own(clips):
    from seqkit.corpus.held_out import training_records
    from seqkit.corpus.splits import Splits

    task = open_recipe(SMALL, {"data.train": clips[0][0].parent / "train.tsv", "speaker_pattern": r"s(\d+)-"})
    train, _, valid = training_records(Splits(task))
    speakers = [{record["audio"].split("-")[0] for record in records} for records in (train, valid)]
    assert not speakers[0] & speakers[1] and len(list(train)) + len(valid) == 150


def test_changed_audio_is_another_run(clips):
    for at, (path, _) in enumerate(clips[:8]):
        Path(f"{at}.wav").write_bytes(path.read_bytes())
    Path("a.tsv").write_text("".join(f"{at}.wav\t{text}\n" for at, (_, text) in enumerate(clips[:8])))
    overrides = {"data.train": "a.tsv", "trainer.max_steps": 1, "out": "run"}
    seqkit.fit(SMALL, overrides)
    Path("3.wav").write_bytes(clips[9][0].read_bytes())
    with pytest.raises(seqkit.UserError, match="the content of data.train"):
        seqkit.fit(SMALL, overrides)


def test_audio_embedded_in_a_table_scores_as_its_files_do(run, clips):
    datasets = pytest.importorskip("datasets")
    rows = [{"audio": {"bytes": path.read_bytes(), "path": path.name}, "text": text} for path, text in clips[:20]]
    datasets.Dataset.from_list(rows).cast_column("audio", datasets.Audio()).to_parquet("a.parquet")
    assert seqkit.test(run.folder, {"data.test": "a.parquet"})["test/loss"] == pytest.approx(run.metrics["test/loss"])


def test_speed_perturbation_of_frames_is_like_that_of_the_sound():
    class Fastest:
        uniform, random = staticmethod(lambda low, high: high), staticmethod(lambda: 0.0)

    sound, heard = (
        soundfile.read(io.BytesIO(sample.sample_clips(2)[1][0].content), dtype="float32")[0],
        settings.AudioSettings(),
    )
    only_speed = settings.AugmentSettings(speed=0.15, tempo=0, frequency_masks=0, time_masks_per_second=0)
    frames, true = (audio.log_mel(each, heard) for each in (sound, soxr.resample(sound, 1.15, 1)))
    warped = augment.augment_frames(frames, audio.band_centres(heard), 1, only_speed, Fastest)
    unwarped = augment.augment_frames(
        frames, audio.band_centres(heard), 1, only_speed.model_copy(update={"speed": 0, "tempo": 0.15}), Fastest
    )
    assert abs(len(warped) - len(true)) <= 1
    assert np.square(warped[:50] - true[:50]).mean() < 0.5 * np.square(unwarped[:50] - true[:50]).mean()


def paths_of(log_probs):
    for path in itertools.product(range(log_probs.shape[1]), repeat=len(log_probs)):
        yield (
            path,
            tuple(token for token, _ in itertools.groupby(path) if token),
            float(log_probs[range(len(path)), path].sum()),
        )


@pytest.mark.parametrize("seed", range(5))
def test_ctc_searches_agree_with_enumerating_all_paths(seed):
    log_probs = (2 * torch.randn(6, 3, generator=torch.Generator().manual_seed(seed))).log_softmax(-1)
    paths = list(paths_of(log_probs))
    assert tuple(ctc_greedy_search(log_probs, 0).tokens) == max(paths, key=lambda each: each[2])[1]
    found = ctc_beam_search(log_probs, 0, beam_size=1000, margin=1e9)
    assert {tuple(each.tokens) for each in found} == {tokens for _, tokens, _ in paths}
    for tokens, score, _ in found:
        loss = F.ctc_loss(log_probs, torch.tensor(tokens, dtype=torch.long), (6,), (len(tokens),), reduction="sum")
        assert score == pytest.approx(-float(loss), abs=1e-4)
        best_path, aligned = (
            max((each for each in paths if list(each[1]) == tokens), key=lambda each: each[2])[0],
            [0] * 6,
        )
        for token, (start, end) in zip(tokens, ctc_align(log_probs, tokens, 0), strict=True):
            aligned[start:end] = [token] * (end - start)
        assert tuple(aligned) == best_path


def test_a_long_search_does_not_underflow():
    log_probs = torch.randn(3000, 5).log_softmax(-1)
    assert -5000 < ctc_beam_search(log_probs, 0, 2)[0].score < -1000


@pytest.fixture(scope="module")
def lm(tmp_path_factory):
    """It knows one sentence, in subwords that are not the speech model's characters."""
    folder = tmp_path_factory.mktemp("lm")
    (folder / "a.tsv").write_text("text\n" + "sola mefi nuha\n" * 50)
    data = {"train": folder / "a.tsv", "valid": folder / "a.tsv"}
    sizes = {"embedding_size": 16, "hidden_size": 16}
    recipe = {"task": "generation", "precision": "float32", "data": data, "model": sizes, "optimizer.lr": 0.03}
    return seqkit.fit(recipe, {"trainer.max_steps": 60, "out": folder / "run"}).folder


def test_fusion_adds_the_language_models_own_score_and_settles_an_unclear_sound(run, lm):
    from seqkit_speech.transcripts import Transcriber

    scorer, task = seqkit.load(lm, {"mode": "score"}), seqkit.load(run.folder, {"search.lm": lm}).task
    tokenizer, fusable = task.assets["tokenizer"], scorer.task.language_model(scorer.model)
    with scorer.running():
        bonuses = fusion.WordScorer(fusable, tokenizer, task.recipe.search, False)(
            tokenizer.encode(["sola  mefi", "fano"]), True
        )
        log_probs = torch.full((14, len(tokenizer)), -20.0)
        for text, value in (("sola mefi nuha", -0.9), ("sola nefi nuha", -0.5)):
            log_probs[range(14), tokenizer.encode([text])[0]] = value
        plain, fused = (Transcriber(task.recipe, tokenizer, [], each)(log_probs).text for each in (None, fusable))
    own = [each.details["log_probability"] for each in scorer.predict_detailed(["sola mefi", "fano"])]
    assert bonuses == pytest.approx([0.5 * own[0] + 2, 0.5 * own[1] + 1], abs=1e-3)
    assert (plain, fused) == ("sola nefi nuha", "sola mefi nuha")


def test_a_language_model_in_the_recipe_travels_with_the_model(clips, lm):
    run = seqkit.fit(
        SMALL,
        {"data.train": clips[0][0].parent / "test.tsv", "search.lm": lm, "trainer.max_steps": 1, "search.beam_size": 1},
    )
    moved = (run.folder / "model").rename("moved")
    assert json.loads((moved / "settings.json").read_text())["recipe"]["search"]["lm"] == "search.lm"
    assert seqkit.load(moved).task.recipe.search.lm == moved.absolute() / "search.lm"
    assert len(seqkit.load(moved).predict([clips[0][0]])) == 1


def test_only_words_that_training_lacks_are_penalised(run):
    task = run.load().task
    known = fusion.KnownWords(task.assets["words"], task.assets["tokenizer"], 10)
    prefixes = task.assets["tokenizer"].encode(["sola mef", "sola mef ", "sola meo", "sola mefi"])
    assert (known(prefixes, False), known(prefixes, True)) == ([0, -10, -10, 0], [-10, -10, -10, 0])


@pytest.mark.parametrize(("speakers", "held_out"), [("x" * 18 + "lj", 1), ("x" * 20, 1)])
def test_a_speaker_with_most_of_the_clips_stays_in_training(clips, speakers, held_out):
    rows = (f"{path},{text},{speaker}\n" for (path, text), speaker in zip(clips, speakers, strict=False))
    Path("a.csv").write_text("audio,text,speaker\n" + "".join(rows))
    assert f"train: {20 - held_out} examples; valid: {held_out}" in seqkit.check(SMALL, {"data.train": "a.csv"})
