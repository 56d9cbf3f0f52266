"""Where the rank and the world size come from."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import epoch_fingerprints

import shardfeed
from shardfeed._launcher import find_seat

SRUN = "SLURM_JOB_ID=7 SLURM_PROCID=1 SLURM_NTASKS=4"


@pytest.fixture
def launch(monkeypatch):
    def set_variables(variables):
        for pair in variables.split():
            monkeypatch.setenv(*pair.split("="))

    return set_variables


@pytest.mark.parametrize(
    ("variables", "seat"),
    [
        ("", (0, 1)),
        ("RANK=2 WORLD_SIZE=3", (2, 3)),
        ("RANK=-1 WORLD_SIZE=1", (0, 1)),
        ("HOROVOD_RANK=1 HOROVOD_SIZE=2", (1, 2)),
        ("OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=3", (1, 3)),
        (f"{SRUN} SLURM_STEP_ID=0", (1, 4)),
        (f"{SRUN} SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2", (1, 2)),
        (f"{SRUN} SLURM_STEP_ID=0 RANK=5 WORLD_SIZE=8", (5, 8)),
        (SRUN, (0, 1)),
        (f"{SRUN} SLURM_STEP_ID=4294967290", (0, 1)),
        (f"{SRUN} SLURM_STEP_ID=0 SLURM_PTY_PORT=1", (0, 1)),
    ],
)
def test_the_launcher_sets_the_seat_at_first_use(spec, launch, variables, seat):
    with shardfeed.Loader(**spec) as loader:
        assert loader.num_classes == 5
        launch(variables)
        assert (loader.rank, loader.world_size, len(loader)) == (*seat, -(-46 // (4 * seat[1])))


def test_the_seat_picks_the_shard_and_arguments_win(spec, launch):
    shard, whole = epoch_fingerprints(spec, rank=1, world_size=2), epoch_fingerprints(spec)
    launch("RANK=1 WORLD_SIZE=2")
    assert epoch_fingerprints(spec) == shard
    assert epoch_fingerprints(spec, world_size=1) == whole


@pytest.mark.parametrize("variables", ["RANK=2 WORLD_SIZE=2", "RANK=one WORLD_SIZE=2", "RANK=0 WORLD_SIZE=0"])
def test_impossible_variables_are_named(spec, launch, variables):
    launch(variables)
    with pytest.raises(shardfeed.SpecError, match=variables.replace(" ", " and ")):
        epoch_fingerprints(spec)


def test_launches_that_differ_are_different_jobs(launch):
    launch("RANK=0 WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none")
    assert find_seat(None, None, None).job == ""
    jobs = set()
    changes = ["MASTER_ADDR=127.0.0.1", "MASTER_PORT=1", "TORCHELASTIC_RUN_ID=a", "TORCHELASTIC_RESTART_COUNT=1"]
    for change in [*changes, "SLURM_JOB_ID=7 SLURM_STEP_ID=0", "SLURM_STEP_ID=1"]:
        launch(change)
        jobs.add(find_seat(None, None, None).job)
    assert len(jobs) == 6
    assert find_seat(0, 2, None).job == ""


def test_automatic_ranks_share_out_the_shards(spec):
    def work(_):
        with shardfeed.Loader(**spec, rank="auto", world_size=2, job=f"auto-{os.getpid()}", name="train") as loader:
            return loader.rank, [index for batch in loader for index in batch["index"][batch["valid"]]]

    with ThreadPoolExecutor(2) as pool:
        shards = dict(pool.map(work, range(2)))
    assert sorted(shards[0] + shards[1]) == list(range(46))


def test_a_rank_that_never_comes_is_named(spec):
    epoch_fingerprints(spec)
    with pytest.raises(shardfeed.ClusterError, match="rank 1"):
        epoch_fingerprints(spec, rank=0, world_size=2, job="alone", timeout=2)
