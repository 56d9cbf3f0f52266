"""The batch script, on a real Slurm cluster of two nodes in network namespaces."""

import json
import os
import sys

import pytest
from harness import PATIENCE, epoch_fingerprints, eventually
from hosts import NAMES, Cluster, need_namespaces
from tools import DEPLOY, need, run, running

CONFIG = """
ClusterName=test
SlurmctldHost=ash(10.77.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
MpiDefault=none
NodeName=ash NodeAddr=10.77.0.1 CPUs=2
NodeName=beech NodeAddr=10.77.0.2 CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""

# With an explicit job, a rank that is not heard through the cluster is an error.
WORKER = """
import json, os, sys, harness
prints = harness.epoch_fingerprints(json.loads(sys.argv[1]), job="test")
json.dump(prints, open(f"rank-{os.environ['SLURM_PROCID']}.json", "w"))
"""


@pytest.fixture(scope="module")
def slurm():
    """Yields the shared folder, and a function that runs a job to its end and returns its status and output."""
    need("slurmctld", "slurmd", "sbatch", "munged")
    need_namespaces()
    with Cluster(NAMES[:2], namespaces=True) as cluster:
        folder = cluster.folder
        (folder / "slurm.conf").write_text(CONFIG.format(folder=folder))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # The other would ask systemd for a scope.
        (folder / "hosts").write_text("127.0.0.1 localhost\n10.77.0.1 ash\n10.77.0.2 beech\n")
        (folder / "munge.key").touch(mode=0o600)
        (folder / "munge.key").write_bytes(os.urandom(64))
        env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH")} | {"SLURM_CONF": f"{folder}/slurm.conf"}
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed", "log")]
        cluster.enter_context(running("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files))
        eventually((folder / "munge.socket").exists, "munge listens")
        for host in cluster.hosts:
            host.namespace.run(f"mount --bind {folder}/hosts /etc/hosts; mount -t tmpfs none /var/tmp")
            # Everything on a node dies with its first process.
            boot = f"echo {host.name} > /proc/sys/kernel/hostname; slurmd -D & "
            boot += "slurmctld -D & wait" if host.name == "ash" else "wait"
            own = ["unshare", "--uts", "--pid", "--kill-child", "--mount-proc", "sh", "-c", boot]
            cluster.enter_context(running(*host.namespace.enter, *own, env=env))
        login = [*cluster.hosts[0].namespace.enter, "env", f"--chdir={folder}"]
        idle = [*login, "sinfo", "--noheader", "--states=idle", "--responding", "--format=%D"]
        eventually(lambda: run(*idle, env=env, check=False).stdout == "2\n", "both nodes are idle")

        def submit(*words):
            flags = ["--wait", "--nodes=2", "--ntasks-per-node=2", "--output=job.log", DEPLOY / "slurm/train.sbatch"]
            done = run(*login, "sbatch", *flags, *words, env=env, check=False, timeout=2 * PATIENCE)
            for host in cluster.hosts:
                left = run(*host.namespace.enter, "ls", "/var/tmp/shardfeed-0-slurm").stdout.split()
                assert "cache" in left and not {"daemon.json", "serve.json"} & set(left)
            assert not list(folder.glob(".shardfeed-key-*"))
            return done.returncode, done.stdout + (folder / "job.log").read_text()

        yield folder, submit


def test_four_ranks_on_two_nodes_meet_and_get_their_shards(slurm, spec):
    folder, submit = slurm
    status, output = submit(sys.executable, "-c", WORKER, json.dumps(spec, default=str))
    assert status == 0, output
    for rank in range(4):
        got = json.loads((folder / f"rank-{rank}.json").read_text())
        assert got == epoch_fingerprints(spec, rank=rank, world_size=4)


def test_the_job_fails_as_its_command_does(slurm):
    status, output = slurm[1]("sh", "-c", "exit 7")
    assert status == 7, output
