"""The three-node cluster on one machine, and the shell scripts."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import test_jobs
from harness import PATIENCE, ROOT, daemon_pid, is_running, kill_daemon
from hosts import free_address
from tools import DEPLOY, get, need, run

SCRIPT = DEPLOY / "local/cluster.sh"


def test_shellcheck_passes():
    need("shellcheck")
    run("shellcheck", SCRIPT, DEPLOY / "slurm/train.sbatch", ROOT / ".ci/run", *ROOT.glob("daemon/**/*.sh"))


def test_one_command_starts_a_cluster_and_ctrl_c_leaves_nothing(spec):
    env = os.environ | {"ADDRESS": free_address().split(":")[0]}
    with subprocess.Popen([SCRIPT, "--threads=1"], env=env, stdout=subprocess.PIPE, text=True) as script:
        try:
            lines = [re.search(r"(http\S+) +SHARDFEED_HOME=(.*)", script.stdout.readline()) for _ in range(3)]
            assert all(b"<html" in get(line[1]) for line in lines)
            hosts = [SimpleNamespace(home=Path(line[2])) for line in lines]
            kill_daemon(hosts[1].home)  # Its worker starts another, which is not the script's child.
            ranks = test_jobs.job(spec, hosts)
            assert test_jobs.run(ranks) == test_jobs.alone(ranks)
            pids = [daemon_pid(host.home) for host in hosts]
        finally:
            script.send_signal(signal.SIGINT)
        assert script.wait(PATIENCE) == 0
    assert not any(map(is_running, pids))
    assert not hosts[0].home.parent.exists()


def test_a_port_that_is_taken_is_named():
    address = free_address().split(":")[0]
    with socket.create_server((address, 9465)):
        done = run(SCRIPT, env=os.environ | {"ADDRESS": address}, check=False)
    assert done.returncode == 1 and f"{address}:9465: bind: address already in use" in done.stdout
