"""Jobs on a cluster of three daemons: agreement, progress, failure, `node` and `warm`."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE, command, epoch_fingerprints, eventually, fingerprints, make_images
from hosts import Cluster

import shardfeed


@pytest.fixture(scope="module")
def hosts():
    with Cluster() as cluster:
        cluster.start()
        yield cluster.hosts


def job(spec, hosts):
    """Loader arguments for one rank of a new job on each host."""
    shared = spec | {"job": uuid.uuid4().hex, "world_size": len(hosts)}
    return [shared | {"rank": rank, "home": host.home} for rank, host in enumerate(hosts)]


def together(function, items):
    """Calls a function on all items at once, and returns what each call returned or the Error that it raised."""

    def attempt(item):
        try:
            return function(item)
        except shardfeed.Error as error:
            return error

    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(attempt, items))


def run(ranks):
    return together(lambda rank: epoch_fingerprints(rank, rank.pop("epoch", 0)), [dict(rank) for rank in ranks])


def alone(ranks):
    """What each rank gets from a lone daemon."""
    return [epoch_fingerprints(rank, job=None, home=None, node=None) for rank in ranks]


@contextlib.contextmanager
def started(ranks):
    """Yields a loop for each rank, once all have had a batch."""
    with contextlib.ExitStack() as stack:
        loops = [iter(stack.enter_context(shardfeed.Loader(**rank))) for rank in ranks]
        assert all(isinstance(batch, dict) for batch in together(next, loops))
        yield loops


def test_two_jobs_at_once_do_not_mix(hosts, spec):
    ranks = job(spec, hosts) + job(spec | {"seed": 5, "batch_size": 3}, hosts[::-1])
    assert run(ranks) == alone(ranks)


def test_a_restarted_job_is_not_compared_with_its_former_self(hosts, spec):
    ranks = job(spec | {"name": "train"}, hosts)
    for seed in range(3):
        ranks = [rank | {"seed": seed} for rank in ranks]
        assert run(ranks) == alone(ranks)


def test_tensor_parallel_ranks_get_the_same_batches(hosts, spec):
    first, second = job(spec | {"name": "train"}, hosts[:2])
    with started([first, second]):
        late = [first | {"home": hosts[2].home}, second]
        assert run(late) == alone(late)


def test_auto_numbers_workers_by_daemon_name(hosts, spec):
    def rank_and_batches(arguments):
        with shardfeed.Loader(**arguments | {"rank": "auto"}) as loader:
            return loader.rank, fingerprints(loader)

    ash, beech, elm = hosts
    ranks = job(spec | {"name": "train"}, [elm, ash, beech, ash])
    numbers, batches = zip(*together(rank_and_batches, ranks), strict=True)
    assert (numbers[0], numbers[2], {numbers[1], numbers[3]}) == (3, 2, {0, 1})
    assert list(batches) == alone([ranks[number] for number in numbers])


TWO_LOADERS = """
import json, sys, warnings, harness, shardfeed
warnings.simplefilter("error", shardfeed.ClusterWarning)
train, validation = (shardfeed.Loader(**spec) for spec in json.loads(sys.argv[1]))
print(json.dumps([harness.fingerprints(train), harness.fingerprints(validation)]))
"""


def test_train_and_validation_loaders_of_a_launched_job_need_no_arguments(hosts, spec):
    specs = [spec, spec | {"shuffle": False, "batch_size": 7}]
    launch = {"WORLD_SIZE": "2", "MASTER_ADDR": "localhost", "MASTER_PORT": "29500", "TORCHELASTIC_RUN_ID": "none"}
    workers = [
        host.popen(
            [sys.executable, "-c", TWO_LOADERS, json.dumps(specs, default=str)],
            env=os.environ | launch | {"RANK": str(rank), "SHARDFEED_HOME": str(host.home)},
            stdout=subprocess.PIPE,
        )
        for rank, host in enumerate(hosts[:2])
    ]
    for rank, worker in enumerate(workers):
        expected = alone([spec | {"rank": rank, "world_size": 2} for spec in specs])
        assert json.loads(worker.communicate(timeout=PATIENCE)[0]) == expected


def test_each_kind_of_difference_is_named_on_every_rank(hosts, spec, tmp_path):
    def copy(name, change):
        folder = shutil.copytree(spec["source"], tmp_path / name)
        change(folder / "c002/00023.png")
        return {"source": folder}

    differences = {
        "seed is 0 for ranks 0, 1 on ash, beech, but 1 for rank 2 on elm": {"seed": 1},
        "batch_size is 4": {"batch_size": 5},
        "shuffle is": {"shuffle": False},
        "ops is": {"ops": [{"resize": [10, 10]}]},
        "the starting position is": {"epoch": 2},
        '"c002/00023.png" is missing for rank 2 on elm (45 samples)': copy("less", os.remove),
        '"c002/extra.png" is missing for ranks 0, 1': copy("more", lambda p: shutil.copy(p, p.with_stem("extra"))),
        '"c002/00023.png" has another size': copy("edited", lambda p: p.write_bytes(p.read_bytes() + b"\0")),
        "world_size is 3": {"world_size": 4, "timeout": 5},
    }
    jobs = [job(spec, hosts) for _ in differences]
    for ranks, change in zip(jobs, differences.values(), strict=True):
        ranks[2] |= change
    for cause, errors in zip(differences, together(run, jobs), strict=True):
        for error in errors:
            assert isinstance(error, shardfeed.ClusterError) and cause in str(error) and "elm" in str(error), error


def test_copies_in_other_places_agree(hosts, spec, tmp_path):
    ranks = job(spec, hosts)
    expected = alone(ranks)
    ranks[1]["source"] = shutil.copytree(spec["source"], tmp_path / "copy", copy_function=shutil.copy)
    assert run(ranks) == expected


def test_a_missing_rank_is_named(hosts, spec):
    for error in run(job(spec | {"timeout": 3}, hosts)[::2]):
        assert isinstance(error, shardfeed.ClusterError) and "for rank 1; it has ranks 0, 2 on ash, elm" in str(error)


def test_a_fatal_error_reaches_the_other_ranks(hosts, tmp_path):
    source = make_images(tmp_path, 60)
    (source / "c005/00059.png").write_bytes(b"not a picture")
    with started(job({"source": source, "batch_size": 1, "prefetch": 2, "timeout": PATIENCE}, hosts)) as loops:
        with pytest.raises(shardfeed.DataError, match="00059.png"):
            list(loops[2])
        eventually(lambda: not any(m["streams"] for m in hosts[0].answering().values()), "all streams have ended")
        for loop in loops[:2]:
            with pytest.raises(shardfeed.ClusterError, match=r"rank 2 .* failed on elm: .*00059\.png"):
                list(loop)


def test_any_member_shows_each_rank_and_names_the_straggler(hosts, spec):
    ranks = job(spec | {"batch_size": 1, "prefetch": 1}, hosts)

    def shown(host):
        return next((job for job in host.status()["jobs"] if job["job"] == ranks[0]["job"]), {"ranks": []})

    with started(ranks) as loops:
        for loop in loops[:2] * 9:
            next(loop)
        expected = [(0, "ash", 0, 10, 16), (1, "beech", 0, 10, 16), (2, "elm", 0, 1, 16)]
        for host in hosts:
            eventually(
                lambda host=host: (
                    [(r["rank"], r["daemon"], r["epoch"], r["step"], r["steps"]) for r in shown(host)["ranks"]]
                    == expected
                ),
                f"{host.name} shows every rank",
            )
        frozen = hosts[1].pid
        os.kill(frozen, signal.SIGSTOP)
        try:
            eventually(lambda: shown(hosts[0]).get("straggler", {}).get("daemon") == "beech", "the silent one is named")
        finally:
            os.kill(frozen, signal.SIGCONT)
    eventually(lambda: not shown(hosts[0])["ranks"], "the job is no longer shown")


def decoded(hosts):
    members = eventually(lambda: len(m := hosts[0].answering()) == len(hosts) and m, "all answer")
    return [members[host.name]["produce"]["decoded"] for host in hosts]


@pytest.mark.parametrize("transport", ["shm", "nats"])
def test_node_has_another_member_do_the_work(hosts, spec, tmp_path, transport):
    # A batch spans several chunks, and the queue several windows.
    spec |= {"source": make_images(tmp_path, 30), "ops": [{"resize": [500, 500]}], "transport": transport}
    ranks = [rank | {"node": "elm"} for rank in job(spec, hosts[:2])]
    before = decoded(hosts)
    assert run(ranks) == alone(ranks)
    after = decoded(hosts)
    assert after[:2] == before[:2] and after[2] >= before[2] + 30


def test_an_unknown_node_is_named_with_those_that_exist(hosts, spec):
    with pytest.raises(shardfeed.ClusterError, match=r'"oak".*ash, beech, elm'):
        epoch_fingerprints(spec, home=hosts[0].home, node="oak")
    with pytest.raises(shardfeed.ClusterError, match="not in a cluster"):
        epoch_fingerprints(spec, node="elm")


@pytest.mark.parametrize(
    ("flags", "shares"),
    [
        (["--rank", "1", "--world-size", "3"], {"beech": [1]}),
        (["--cluster"], {"ash": [0], "beech": [1], "elm": [2]}),
        (["--hosts", "elm,ash", "--world-size", "6"], {"elm": [0, 1, 2], "ash": [3, 4, 5]}),
    ],
)
def test_warm_leaves_the_job_nothing_to_decode(hosts, tmp_path, flags, shares):
    ops = [{"resize": [12, 12]}, "random_flip"]
    spec = {"source": str(make_images(tmp_path / "images", 198)), "batch_size": 1, "shuffle": True, "ops": ops}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    done = command("warm", tmp_path / "spec.json", "--home", hosts[1].home, "--json", *flags)
    world_size = max(3, sum(map(len, shares.values())))
    assert [(s["member"], s["ranks"], s["cached"]) for s in json.loads(done.stdout)] == [
        (name, ranks, 198 * len(ranks) // world_size) for name, ranks in shares.items()
    ]
    before = decoded(hosts)
    for host in hosts:
        for rank in shares.get(host.name, []):
            epoch_fingerprints(spec, home=host.home, rank=rank, world_size=world_size, seed=9)
    # A new spec decodes one sample, to check its shapes.
    assert all(now - then <= 1 for now, then in zip(decoded(hosts), before, strict=True))


def test_warm_draws_its_bar_only_on_a_terminal(images, tmp_path):
    (file := tmp_path / "spec.json").write_text(json.dumps({"source": str(images), "batch_size": 1}))
    assert not command("warm", file).stderr
    screen, terminal = os.openpty()
    with open(screen, "rb", 0) as shown, open(terminal, "wb") as stderr:
        subprocess.run(["shardfeed", "warm", file], stderr=stderr, check=True, timeout=PATIENCE)
        os.set_blocking(screen, False)
        assert b"warming" in shown.read(1 << 16)
