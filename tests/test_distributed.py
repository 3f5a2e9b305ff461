"""Real processes over gloo, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import seqkit
from helpers import command, last_weights, tiny_recipe, wait_for
from seqkit.errors import Interrupted
from seqkit.yamlio import to_yaml

EXACT = {"model.dropout": 0, "optimizer.name": "sgd", "optimizer.lr": 0.5, "data.batch_tokens": 70}
LONG = ["trainer.max_steps=150", "checkpoint.every_steps=10", "validation.every_steps=100"]


def held_out(metrics):
    return {name: value for name, value in metrics.items() if not name.startswith("train/") and "signature" not in name}


def test_pitfalls_10_and_13_ranks_and_passes_make_the_update_of_one_process(corpus):
    """With 70 tokens an update, parts hold unequal numbers of tokens, and the epoch's last leaves some empty."""
    overrides = EXACT | {"trainer.max_steps": 40}
    one = seqkit.fit(tiny_recipe(corpus), overrides | {"out": "one"})
    for name, trainer in {"two": {"devices": 2}, "three": {"devices": 3, "accumulate_grad_batches": 2}}.items():
        several = seqkit.fit(tiny_recipe(corpus), overrides | {"trainer": trainer, "out": name})
        assert_close(last_weights(several), last_weights(one), atol=1e-4, rtol=1e-3)
        assert held_out(several.metrics) == pytest.approx(held_out(one.metrics), rel=1e-3)
    assert not torch.distributed.is_initialized()


@pytest.mark.parametrize("rows", [2, 29])
def test_pitfalls_12_and_15_each_example_is_scored_once_however_many_ranks(trained, corpus, rows):
    Path("a.tsv").write_text("\n".join((corpus / "test.tsv").read_text().splitlines()[: 1 + rows]))
    one, two, three = (seqkit.test(trained.folder, {"data.test": "a.tsv", "trainer.devices": n}) for n in (1, 2, 3))
    assert held_out(two) == pytest.approx(held_out(one), rel=1e-5) == held_out(three)


def test_pitfalls_14_15_and_27_a_strangers_task_with_trouble_on_one_rank_trains_from_a_script(corpus):
    Path("spoilt.py").write_text("""
import torch
from seqkit_translation import Translation

class Spoilt(Translation):
    calls = 0

    def build_model(self):
        model = super().build_model()
        model.unused = torch.nn.Linear(1, 1)
        return model

    def loss(self, model, batch):
        total, count = super().loss(model, batch)
        self.calls += model.training
        is_bad = torch.distributed.get_rank() == 1 and self.calls == 3
        return type(super().loss(model, batch))(total * torch.nan if is_bad else total, count)
""")
    overrides = {"task": "spoilt:Spoilt", "trainer.devices": 2, "validation.max_examples": 1}
    Path("script.py").write_text(
        f"import seqkit\nprint(seqkit.fit({tiny_recipe(corpus)}, {overrides}).metrics['train/skipped_steps'])"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.stdout == "1\n", done.stderr  # and the script ran once
    assert done.stderr.count("1 update had a gradient that was not finite") == 1 and "Warning" not in done.stderr


def test_carried_state_resumes_exactly_on_the_same_ranks_and_resets_on_others(capfd):
    from helpers import StopAt

    overrides = {
        "data.sample": 200,
        "running_text": True,
        "bptt": 8,
        "model": {"embedding_size": 8, "hidden_size": 8},
        "trainer": {"max_steps": 9, "devices": 2, "accelerator": "cpu", "callbacks": ["helpers.StopAt"]},
    }
    unbroken, StopAt.pending = seqkit.fit("generate", overrides | {"out": "unbroken"}), {4}
    with pytest.raises(Interrupted, match="saved at step 4"):
        seqkit.fit("generate", overrides)
    assert_close(last_weights(seqkit.fit("generate", overrides)), last_weights(unbroken), rtol=0, atol=0)
    assert "starts anew" not in capfd.readouterr().err
    longer = seqkit.fit("generate", overrides | {"trainer.devices": 1, "trainer.max_steps": 12})
    assert longer.metrics["train/resumed_from_step"] == 9 and "starts anew" in capfd.readouterr().err


@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
def test_mixed_precision_trains_on_two_ranks(corpus, precision):
    overrides = EXACT | {"trainer.max_steps": 10}
    exact = seqkit.fit(tiny_recipe(corpus), overrides | {"out": "exact"})
    mixed = seqkit.fit(tiny_recipe(corpus), overrides | {"trainer": {"devices": 2, "precision": precision}})
    assert mixed.metrics["valid/loss"] == pytest.approx(exact.metrics["valid/loss"], rel=0.05)


@pytest.fixture
def start(corpus):
    """Starts a command in a folder of its own, with a cache of its own: a node that shares no disk."""
    started = []

    def start(node, *launcher, arguments=LONG, env=()):
        Path(node).mkdir(exist_ok=True)
        Path(node, "r.yaml").write_text(to_yaml(tiny_recipe(corpus)))
        line = [sys.executable, *launcher, "-m", "seqkit", "fit", "r.yaml", "data.cache=cache", "out=run", *arguments]
        env = os.environ | {"GLOO_SOCKET_IFNAME": "lo"} | dict(env)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(line, cwd=node, env=env, start_new_session=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.terminate()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def children(process):
    return [int(pid) for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")


@on_linux
def test_two_torchrun_nodes_on_separate_disks_end_when_a_rank_is_killed_and_then_resume(start):
    def nodes():
        torchrun = [
            "-m",
            "torch.distributed.run",
            "--nnodes=2",
            "--master-addr=127.0.0.1",
            f"--master-port={free_port()}",
        ]
        return [start(f"node{rank}", *torchrun, f"--node-rank={rank}") for rank in (0, 1)]

    first, second = nodes()
    wait_for(Path("node0/run/last.ckpt").exists)
    os.kill(children(second)[0], signal.SIGKILL)
    assert "Another rank has stopped" in first.communicate(timeout=60)[1]
    assert first.returncode != 0 and second.wait(60) != 0

    outputs = [node.communicate(timeout=200) + (node.returncode,) for node in nodes()]
    assert [(("test/bleu" in output), status) for output, _, status in outputs] == [(True, 0), (False, 0)], outputs
    metrics = json.loads(Path("node0/run/metrics.json").read_text())
    assert metrics["train/steps"] == 150 > metrics["train/resumed_from_step"] > 0
    assert not Path("node1/run").exists() and len(list(Path("node1/cache/prepared").glob("[!.]*"))) == 1


@on_linux
@pytest.mark.parametrize("victim", ["first", "other", "ctrl-c"])
def test_ranks_that_seqkit_starts_end_together(start, victim):
    process = start("node", arguments=[*LONG, "trainer.max_steps=100000", "trainer.devices=2"])
    wait_for(Path("node/run/last.ckpt").exists)
    (other,) = children(process)
    os.kill(other if victim == "other" else process.pid, signal.SIGINT if victim == "ctrl-c" else signal.SIGKILL)
    said = process.communicate(timeout=60)[1]  # which waits for every process that holds the pipe
    assert process.returncode == {"first": -9, "other": 1, "ctrl-c": 130}[victim] and "Traceback" not in said, said
    assert victim == "first" or said.count("The same command goes on") == 1


def test_under_slurm_a_warning_signal_saves_and_requeues_and_the_job_goes_on(start):
    Path("scontrol").write_text(f'#!/bin/sh\necho "$@" >> {Path("requeued").absolute()}\n')
    Path("scontrol").chmod(0o755)

    def tasks():
        job = {"JOB_ID": 77, "STEP_NUM_TASKS": 2, "STEP_NUM_NODES": 1, "STEP_NODELIST": "127.0.0.[1-1]"}
        env = {"MASTER_PORT": str(free_port()), "PATH": f"{Path.cwd()}:{os.environ['PATH']}"}
        own = (job | {"PROCID": rank, "LOCALID": rank} for rank in (0, 1))
        return [start("node", env=env | {f"SLURM_{name}": str(value) for name, value in each.items()}) for each in own]

    running = tasks()
    wait_for(Path("node/run/last.ckpt").exists)
    running[1].send_signal(signal.SIGUSR1)
    assert [task.wait(60) for task in running] == [128 + signal.SIGUSR1] * 2
    assert Path("requeued").read_text() == "requeue 77\n"
    assert [task.wait(200) for task in tasks()] == [0, 0]
    assert json.loads(Path("node/run/metrics.json").read_text())["train/resumed_from_step"] > 0
    assert len(list(Path("node/cache/prepared").glob("[!.]*"))) == 1


def test_nodes_whose_data_differ_are_refused(start, corpus):
    env = {"WORLD_SIZE": "2", "LOCAL_RANK": "0", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    nodes = [
        start(f"node{rank}", arguments=[f"data.train={corpus / name}"], env=env | {"RANK": str(rank)})
        for rank, name in enumerate(("train.tsv", "test.tsv"))
    ]
    assert "data.train is not the same on rank 0 as on rank 1" in nodes[0].communicate(timeout=100)[1]
    assert [node.wait(60) for node in nodes] == [2, 2]


def test_shards_joined_in_order_are_the_whole_output(trained):
    Path("a.txt").write_text("ant bee\n\ncat dog eel\nfox gnu\nhen ant\n")
    sampled = ("predict", trained.folder, "a.txt", "search.method=sample", "search.temperature=3")
    assert "".join(command(*sampled, f"shard={index}/2")[1] for index in (0, 1)) == command(*sampled)[1]
    status, _, said = command(*sampled, "shard=2/2")
    assert status == 2 and "counts from 0" in said


@pytest.mark.gpu
def test_graphs_work_under_ddp(corpus):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two CUDA devices")
    overrides = EXACT | {"trainer.max_steps": 40, "trainer.accelerator": "cuda"}
    one, two = (seqkit.fit(tiny_recipe(corpus), overrides | {"trainer.devices": n, "out": str(n)}) for n in (1, 2))
    assert_close(last_weights(two), last_weights(one), atol=1e-2, rtol=1e-2)
