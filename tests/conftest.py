import os
import shutil
from functools import cache
from pathlib import Path

import pytest
import torch

import seqkit
from helpers import small_starter, tiny_recipe, write_pairs

os.environ["OMP_NUM_THREADS"] = "1"  # for the commands that tests start; the tests themselves run in parallel
os.environ["HF_HUB_OFFLINE"] = "1"
torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def trained(corpus, tmp_path_factory):
    """A run that has learnt to reverse words. Tests must not change it."""
    overrides = {"trainer.max_steps": 300, "optimizer.lr": 0.02, "validation.every_steps": 150, "report": True}
    return seqkit.fit(tiny_recipe(corpus), overrides | {"out": tmp_path_factory.mktemp("trained") / "run"})


@pytest.fixture(scope="session")
def starter(tmp_path_factory):
    """A starter recipe's run folder, after a few updates of a small model. Tests must not change it."""

    @cache
    def run(name):
        return seqkit.fit(name, small_starter(name) | {"out": tmp_path_factory.mktemp(name) / "run"}).folder

    return run


@pytest.fixture
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("SEQKIT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; SEQKIT_DATA names their folder")
    return folder
