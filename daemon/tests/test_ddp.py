"""The DistributedDataParallel example under torchrun, with a launcher and a daemon on each of two hosts."""

import contextlib
import os
import subprocess
import sys

import pytest
from harness import EXAMPLES, PATIENCE, free_port, make_images
from hosts import NAMES, Cluster

pytestmark = pytest.mark.frameworks

SAMPLES = 1001  # No multiple of 2 or 3 ranks, or of their batches.


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return make_images(tmp_path_factory.mktemp("ddp"), SAMPLES)


@pytest.fixture
def cluster():
    with Cluster(NAMES[:2]) as cluster:
        yield cluster


def train(hosts, ranks, source, checkpoint, *flags, meanwhile=None):
    """Runs so many ranks on each host, and returns the checkpoint and all that was printed."""
    import torch

    common = [sys.executable, "-m", "torch.distributed.run", "--nnodes", len(hosts), "--master-port", free_port()]
    script = [EXAMPLES / "ddp.py", source, checkpoint, "--batch-size", 4, *flags]
    with contextlib.ExitStack() as stack:
        launchers = []
        for number, (host, count) in enumerate(zip(hosts, ranks, strict=True)):
            words = [*common, "--node-rank", number, "--nproc-per-node", count, *script]
            env = os.environ | {"SHARDFEED_HOME": str(host.home), "OMP_NUM_THREADS": "1"}
            launchers.append(host.popen(words, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
            stack.enter_context(launchers[-1])
            stack.callback(launchers[-1].terminate)
        if meanwhile:
            assert any(line.startswith("step 10:") for line in launchers[0].stdout)
            meanwhile()
        output = "".join(launcher.communicate(timeout=5 * PATIENCE)[0] for launcher in launchers)
        assert not any(launcher.returncode for launcher in launchers), output
    return torch.load(checkpoint), output


def test_killing_a_daemon_mid_epoch_changes_no_weight(cluster, source, tmp_path):
    cluster.start()
    victim = cluster.hosts[1]
    calm, output = train(cluster.hosts, [1, 1], source, tmp_path / "calm.pt", "--epochs", 3)
    assert "ClusterWarning" not in output
    shaken, _ = train(cluster.hosts, [1, 1], source, tmp_path / "shaken.pt", "--epochs", 3, meanwhile=victim.end)
    assert victim.pid, "the rank should have needed a new daemon"
    assert calm["seen"].tolist() == shaken["seen"].tolist() == [3] * SAMPLES
    for name, weights in calm["model"].items():
        assert weights.isfinite().all() and weights.equal(shaken["model"][name]), name


def test_a_run_stopped_on_two_ranks_and_resumed_on_three_sees_each_sample_once(cluster, source, tmp_path):
    """Nobody starts or clusters these daemons."""
    stopped, output = train(cluster.hosts, [1, 1], source, tmp_path / "run.pt", "--stop-after", 37)
    assert stopped["seen"].sum() == 37 * 2 * 4
    assert "starts without comparing its data and settings with rank 1" in output
    resumed, _ = train(cluster.hosts, [2, 1], source, tmp_path / "run.pt")
    assert resumed["seen"].tolist() == [1] * SAMPLES
