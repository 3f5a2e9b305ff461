"""This process's place in a job, as its launcher's environment variables tell. It imports no torch."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1
    launcher: str = "seqkit"


def launched_place() -> Place | None:
    """None unless torchrun or srun started this process as one of a job's."""
    env = os.environ
    if env.keys() >= {"RANK", "WORLD_SIZE", "LOCAL_RANK"}:
        local_size = int(env.get("LOCAL_WORLD_SIZE", 1))
        return Place(int(env["RANK"]), int(env["WORLD_SIZE"]), int(env["LOCAL_RANK"]), local_size, "torchrun")
    # Only srun sets the step's variables. A batch script has the job's, but is a single process.
    if (size := int(env.get("SLURM_STEP_NUM_TASKS", 1))) > 1:
        local_size = -(-size // int(env.get("SLURM_STEP_NUM_NODES", 1)))
        return Place(int(env["SLURM_PROCID"]), size, int(env["SLURM_LOCALID"]), local_size, "srun")
    return None


def is_first_process() -> bool:
    """Whether this is the one process that should print a job's results."""
    return (launched_place() or Place()).rank == 0
