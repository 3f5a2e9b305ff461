"""Kills, full disks, emptied caches and runs that go wrong."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import seqkit
from helpers import last_weights, tiny_recipe
from seqkit.corpus import encoding
from seqkit.files import folder_digest
from seqkit.yamlio import to_yaml
from seqkit_translation import Translation


def test_a_run_killed_at_random_moments_ends_bit_equal_to_an_unbroken_one():
    script = Path(__file__).parents[1] / "benchmarks" / "kill_resume.py"
    done = subprocess.run([sys.executable, script, "--kills", "4"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("limit", "saved_before"), [(30_000, True), (3000, False)])
def test_a_disk_without_room_is_a_clear_error_and_the_run_goes_on_afterwards(corpus, limit, saved_before):
    """A limit on the size of files makes real writes fail halfway: a checkpoint's, or else the cache's."""

    def shrink_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    Path("r.yaml").write_text(to_yaml(tiny_recipe(corpus)))
    before = saved_before and (seqkit.fit("r.yaml").folder / "last.ckpt").read_bytes()
    line = [sys.executable, "-B", "-m", "seqkit", "fit", "r.yaml", "trainer.max_steps=9"]
    done = subprocess.run(line, capture_output=True, text=True, preexec_fn=shrink_disk)
    assert done.returncode == 2 and "Cannot write" in done.stderr and "Traceback" not in done.stderr, done.stderr
    assert not saved_before or Path("runs/r/last.ckpt").read_bytes() == before
    assert seqkit.fit("r.yaml", {"trainer.max_steps": 9}).metrics["train/resumed_from_step"] == 6 * saved_before


def test_a_run_goes_on_with_its_own_assets_after_the_cache_is_emptied(corpus, monkeypatch):
    recipe = tiny_recipe(corpus) | {"data.cache": "cache", "optimizer": {"schedule": "constant", "warmup_steps": 0}}
    whole = seqkit.fit(recipe, {"trainer.max_steps": 9, "out": "whole"})
    seqkit.fit(recipe)
    shutil.rmtree("cache")
    monkeypatch.setattr(Translation, "learn", None)
    assert_close(last_weights(seqkit.fit(recipe, {"trainer.max_steps": 9})), last_weights(whole), rtol=0, atol=0)


def test_the_cache_follows_content_settings_and_code_but_not_place(corpus):
    def entry(**overrides):
        return seqkit.prepare(tiny_recipe(corpus), overrides)

    first = entry()
    shutil.copytree(corpus, "copy")
    assert (
        entry(data={"dir": "copy", "test": "valid.tsv"}, model={"hidden_size": 8}, seed=5, search={"beam_size": 1})
        == first
    )
    assert entry(tokenizer={"lowercase": True}) != first != entry(data={"max_length": 5})
    Path("copy/train.tsv").write_text(Path("copy/train.tsv").read_text().replace("ant", "elk"))
    assert entry(data={"dir": "copy"}) != first

    def entry_of_module(source):
        Path("mine.py").write_text(f"from broken_tasks import Sound\nclass Mine(Sound): {source}")
        Path("r.yaml").write_text("task: mine:Mine\ndata: {sample: 5}")
        line = [sys.executable, "-B", "-m", "seqkit", "prepare", "r.yaml"]
        return subprocess.run(
            line, capture_output=True, check=True, env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
        ).stdout

    assert entry_of_module("pass") != entry_of_module("edited = True")


def test_processes_that_prepare_at_once_build_one_entry_once(corpus):
    Path("r.yaml").write_text(to_yaml(tiny_recipe(corpus)))
    line = [sys.executable, "-m", "seqkit", "prepare", "r.yaml", "tokenizer.type=sentencepiece"]
    processes = [subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    folders, messages = zip(*(process.communicate() for process in processes), strict=True)
    assert folders[0] == folders[1] != "" and sum("using the training data in" in said for said in messages) == 1


def test_encoding_in_processes_gives_the_same_files(corpus, monkeypatch):
    monkeypatch.setattr(Translation, "chunk_size", 64)
    plain = seqkit.prepare(tiny_recipe(corpus), {"data.cache": "plain", "data.max_length": 6})
    monkeypatch.setattr(encoding, "_RECORDS_FOR_PROCESSES", 0)
    monkeypatch.setattr(encoding, "usable_cpus", lambda: 2)
    spread = seqkit.prepare(tiny_recipe(corpus), {"data.cache": "spread", "data.max_length": 6})
    assert folder_digest(spread) == folder_digest(plain)


def test_worker_counts_follow_the_cpus_of_the_job(monkeypatch):
    from seqkit.parallel import usable_cpus

    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert usable_cpus.__wrapped__() == 1


def test_a_loss_that_explodes_stops_the_run_though_it_is_finite(corpus):
    with pytest.raises(seqkit.UserError, match="the loss has risen.*Lower optimizer.lr"):
        seqkit.fit(tiny_recipe(corpus), {"optimizer.lr": 30, "trainer.max_steps": 200})


def test_running_out_of_memory_names_the_setting(corpus, trained, monkeypatch):
    monkeypatch.setattr(Translation, "loss", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    monkeypatch.setattr(Translation, "predict", Translation.loss)
    with pytest.raises(seqkit.UserError, match="Out of memory.*accumulate_grad_batches"):
        seqkit.fit(tiny_recipe(corpus))
    with pytest.raises(seqkit.UserError, match="Out of memory.*batch_size"):
        trained.load().predict(["ant"])
