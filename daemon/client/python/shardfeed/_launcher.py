"""Works out a worker's rank, world size and job from its arguments, its process group or its launcher."""

import getpass
import itertools
import os
import socket
import sys
from collections import defaultdict
from typing import Literal, NamedTuple

from .errors import ClusterError, SpecError

AUTO_RANK = -1

_VARIABLES = [
    ("RANK", "WORLD_SIZE"),
    ("HOROVOD_RANK", "HOROVOD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
]
_SLURM_SPECIAL_STEPS = 0xFFFFFFF0  # The batch script and salloc's shell have step ids from here up.

_meetings: defaultdict[tuple[str, int], "itertools.count[int]"] = defaultdict(itertools.count)


class Seat(NamedTuple):
    """A worker's place. With no job it meets nobody."""

    rank: int
    world_size: int
    job: str = ""
    inferred: bool = False  # The job's name came from the launcher.


def find_seat(rank: int | Literal["auto"] | None, world_size: int | None, job: str | None) -> Seat:
    """Fills in what the arguments leave open."""
    if rank == "auto":
        if not job or world_size is None:
            raise SpecError('rank="auto" needs `job` and `world_size`, which say whom to wait for')
        return Seat(AUTO_RANK, world_size, job) if world_size > 1 else Seat(0, 1)
    told = rank is not None
    if rank is None and world_size == 1:
        rank = 0
    if rank is None or world_size is None:
        found_rank, found_size = _process_group() or _launched() or (0, 1)
        if rank is None and world_size not in (None, found_size):
            raise SpecError(f"world_size={world_size} needs `rank` too: this process is {found_rank} of {found_size}")
        rank, world_size = found_rank if rank is None else rank, world_size or found_size
    if not 0 <= rank < world_size:
        raise SpecError(f"rank {rank} is out of range for world_size {world_size}; ranks run from 0 to world_size - 1")
    if world_size == 1 or (told and not job):
        return Seat(rank, world_size)
    return Seat(rank, world_size, job or _launcher_job(), not job)


def check_process_group(seat: Seat) -> None:
    """Raises if a process group has appeared that contradicts an inferred seat."""
    group = _process_group()
    if group and group != (seat.rank, seat.world_size):
        raise ClusterError(
            f"the loader was first used as rank {seat.rank} of {seat.world_size}, but the process group now says "
            f"{group[0]} of {group[1]}; initialise the group before using the loader, or pass `rank` and `world_size`"
        )


def local_size() -> int:
    """Returns how many of the launch's ranks run on this host, or 0 if the launcher does not say."""
    names = ("LOCAL_WORLD_SIZE", "HOROVOD_LOCAL_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE")
    return next((int(size) for name in names if (size := os.environ.get(name, "")).isdecimal()), 0)


def next_name(seat: Seat) -> str:
    """Numbers a job's loaders in the order in which they meet."""
    return str(next(_meetings[seat.job, seat.rank]))


def _process_group() -> tuple[int, int] | None:
    torch = sys.modules.get("torch.distributed")
    if torch and torch.is_available() and torch.is_initialized():
        return torch.get_rank(), torch.get_world_size()
    jax = sys.modules.get("jax")
    if jax and getattr(jax.distributed, "is_initialized", bool)():
        return jax.process_index(), jax.process_count()
    return None


def _launched() -> tuple[int, int] | None:
    slurm = [("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"), ("SLURM_PROCID", "SLURM_NTASKS")] if _slurm_step() else []
    for names in _VARIABLES + slurm:
        rank, size = (os.environ.get(name, "").strip() for name in names)
        if rank and size and (rank, size) != ("-1", "1"):  # Some scripts spell "not distributed" as rank -1.
            if not (rank.isdecimal() and size.isdecimal() and int(rank) < int(size)):
                raise SpecError(
                    f"{names[0]}={rank} and {names[1]}={size} are no rank and world size; fix or unset them"
                )
            return int(rank), int(size)
    return None


def _slurm_step() -> str:
    """Names the srun step that this process is a task of. A batch script or a shell has the same variables."""
    step = os.environ.get("SLURM_STEP_ID") or os.environ.get("SLURM_STEPID", "")
    if not step.isdecimal() or int(step) >= _SLURM_SPECIAL_STEPS or "SLURM_PTY_PORT" in os.environ:
        return ""
    return f"slurm-{os.environ.get('SLURM_JOB_ID', '')}.{step}"


def _launcher_job() -> str:
    """Names this launch. If nothing tells it from others it has no name, since strangers must not be compared."""
    env = os.environ.get
    run, restarts = env("TORCHELASTIC_RUN_ID"), env("TORCHELASTIC_RESTART_COUNT", "0")
    parts = [
        "" if run == "none" else run,
        _endpoint(env("MASTER_ADDR"), env("MASTER_PORT")),
        _endpoint(env("HOROVOD_GLOO_RENDEZVOUS_ADDR"), env("HOROVOD_GLOO_RENDEZVOUS_PORT")),
        _slurm_step() or env("PMIX_NAMESPACE") or env("OMPI_MCA_ess_base_jobid"),
    ]
    if not any(parts):
        return ""
    return "/".join(filter(None, [_user(), *parts, "" if restarts == "0" else f"restart-{restarts}"]))


def _endpoint(host: str | None, port: str | None) -> str:
    if not host:
        return ""
    # Every host has its own loopback address, and so its own jobs on it.
    local = host in ("localhost", "::1") or host.startswith("127.")
    return f"{socket.gethostname() if local else host}:{port or ''}"


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # Containers often run under an id that has no name.
        return str(os.getuid())
