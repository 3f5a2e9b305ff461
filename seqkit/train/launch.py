"""Running a function on every rank of a job, whether torchrun, srun or seqkit itself starts the processes."""

import atexit
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch.distributed.rendezvous import rendezvous

from seqkit.console import muted
from seqkit.errors import RankLost, UserError
from seqkit.job import Place, launched_place
from seqkit.nn.precision import default_device
from seqkit.parallel import usable_cpus
from seqkit.ranks import Ranks
from seqkit.recipe import TrainerSettings

T = TypeVar("T")

# Over gloo a dead rank shows at once, as a closed connection, so a slow one may take any time.
_ANY_TIME = timedelta(days=30)
# NCCL may not notice a dead rank. Ranks meet over gloo before each step, so none waits long on NCCL.
_NCCL_TIME = timedelta(minutes=3)


def requested_devices(settings: TrainerSettings) -> list[torch.device]:
    """This machine's devices that the settings ask for, or that a launcher's processes stand for."""
    place = launched_place()
    if settings.accelerator in ("cuda", "gpu") and not torch.cuda.is_available():
        raise UserError(f"trainer.accelerator is {settings.accelerator}, but PyTorch sees no CUDA device.")
    is_cpu = settings.accelerator == "cpu" or default_device().type == "cpu"
    visible, wanted = 1 if is_cpu else torch.cuda.device_count(), settings.devices
    if wanted is None or wanted == "auto":
        wanted = place.local_size if place else 1 if wanted is None else visible
    indices = wanted if isinstance(wanted, list) else list(range(wanted))

    nodes = place.size // place.local_size if place else 1
    if place and (len(indices), settings.num_nodes or nodes) != (place.local_size, nodes):
        raise UserError(
            f"{place.launcher} started {place.local_size} processes on each of {nodes} nodes, which is not what "
            "trainer.devices and trainer.num_nodes say. Leave both out."
        )
    if not place and (settings.num_nodes or 1) > 1:
        raise UserError("Several nodes need a launcher: put `torchrun --nnodes=N ... -m` or `srun` before `seqkit`.")
    if is_cpu:
        return [torch.device("cpu")] * len(indices)
    if place and place.launcher == "srun" and visible == 1:  # each task was given a GPU of its own
        return [torch.device("cuda", 0)] * len(indices)
    if max(indices) >= visible or len(set(indices)) < len(indices):
        raise UserError(f"trainer.devices asks for the GPUs {indices}, but PyTorch sees {visible}, counted from 0.")
    return [torch.device("cuda", index) for index in indices]


def on_ranks(settings: TrainerSettings, work: Callable[..., T], *arguments: Any) -> T:
    """`work(ranks, *arguments)` here, and on the job's other ranks."""
    devices, place = requested_devices(settings), launched_place()
    device = devices[place.local_rank if place else 0]
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if (place.size if place else len(devices)) == 1:
        return work(Ranks(device), *arguments)
    with _naming_lost_ranks():
        if place:
            with muted(place.rank > 0), _own_threads(place):
                return work(_join_launched(place, device), *arguments)
        with tempfile.TemporaryDirectory() as folder:
            job = Job(Place(0, len(devices), 0, len(devices)), device, f"{folder}/store", work, arguments)
            with _other_ranks(job, devices):
                result: T = job.run()
                return result


@dataclass(frozen=True)
class Job:
    """One rank's part, when seqkit starts the processes."""

    place: Place
    device: torch.device
    store: str  # the file through which the ranks find each other
    work: Callable[..., Any]
    arguments: tuple[Any, ...]

    def run(self) -> Any:
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        with muted(self.place.rank > 0), _own_threads(self.place), _on_loopback():
            try:
                return self.work(_join(self.place, self.device, f"file://{self.store}"), *self.arguments)
            finally:
                if dist.is_initialized():
                    dist.destroy_process_group()


@contextmanager
def _other_ranks(job: Job, devices: list[torch.device]) -> Iterator[None]:
    """Fresh interpreters with this one's import path. They do not run the user's script again."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path)}
    workers: list[Any] = []
    try:
        for rank, device in enumerate(devices[1:], 1):
            command, pipe = [sys.executable, "-m", "seqkit.train.worker"], subprocess.PIPE
            # In a session of its own, Ctrl-C does not reach it: the first rank decides for all.
            workers.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env, start_new_session=True))
            with suppress(BrokenPipeError):  # which shows below
                own = replace(job, place=replace(job.place, rank=rank, local_rank=rank), device=device)
                workers[-1].stdin.write(pickle.dumps(own))
                workers[-1].stdin.flush()
        if not all(worker.stdout.read(1) for worker in workers):
            raise RankLost("Another rank could not start, for the reason above.")
        yield
    finally:
        for worker in workers:
            worker.kill()
            with suppress(BrokenPipeError):
                worker.communicate()


def _join(place: Place, device: torch.device, address: str) -> Ranks:
    if not dist.is_initialized():
        backend, limit = ("nccl", _NCCL_TIME) if device.type == "cuda" else ("gloo", _ANY_TIME)
        # Nodes may start far apart, so finding each other has a limit of its own.
        store, *_ = next(rendezvous(address, place.rank, place.size, timeout=timedelta(minutes=30)))
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")  # torchrun's store outlives a restart
        store = dist.PrefixStore(f"seqkit/{attempt}", store)  # type: ignore[attr-defined]
        dist.init_process_group(backend, None, limit, place.size, place.rank, store)
    return Ranks(device, place.rank, place.size, dist.new_group(backend="gloo", timeout=_ANY_TIME))


@cache
def _join_launched(place: Place, device: torch.device) -> Ranks:
    """Once for the process, so that a script may fit and test several times."""
    if place.launcher == "srun":
        from lightning.fabric.plugins.environments.slurm import SLURMEnvironment

        hosts = os.environ.get("SLURM_STEP_NODELIST") or os.environ["SLURM_NODELIST"]
        os.environ.setdefault("MASTER_ADDR", SLURMEnvironment.resolve_root_node_address(hosts))
        os.environ.setdefault("MASTER_PORT", str(15_000 + int(os.environ["SLURM_JOB_ID"]) % 10_000))
    atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())
    return _join(place, device, "env://")


@contextmanager
def _naming_lost_ranks() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_lost_rank(error):
            raise
        cause = str(error).partition("\n")[0].rpartition("] ")[2].partition(". ")[0]
        raise RankLost(
            f"Another rank has stopped ({cause}). The same command goes on from the last checkpoint."
        ) from None


def is_lost_rank(error: BaseException) -> bool:
    return isinstance(error, dist.DistError) or (isinstance(error, RuntimeError) and "gloo/transport" in str(error))


@contextmanager
def _own_threads(place: Place) -> Iterator[None]:
    """Ranks on one machine divide its CPUs, unless the user or srun has done so."""
    before = torch.get_num_threads()
    if "OMP_NUM_THREADS" not in os.environ:
        is_divided = place.launcher == "srun" and "SLURM_CPUS_PER_TASK" in os.environ
        torch.set_num_threads(max(1, usable_cpus() // (1 if is_divided else place.local_size)))
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _on_loopback() -> Iterator[None]:
    """Ranks on one machine need not listen to the network."""
    names = {"GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"} - os.environ.keys()
    os.environ.update(dict.fromkeys(names, "lo0" if sys.platform == "darwin" else "lo"))
    try:
        yield
    finally:
        for name in names:
            del os.environ[name]
