"""The unit and its config file, and the daemon that they share among Unix users."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess

import pytest
import yaml
from harness import PATIENCE, command, daemon_pid, epoch_fingerprints, eventually, free_port, kill_daemon, make_images
from hosts import free_address, write_key
from tools import DEPLOY, as_user, environment, need, need_root, open_to_all, python_as, run, running

UNIT = (DEPLOY / "systemd/shardfeed.service").read_text()
CONFIG = (DEPLOY / "systemd/config.yaml").read_text()
SETTINGS = dict(re.findall(r"^(\w+)=(.*)", UNIT, re.MULTILINE))
DAEMON, MEMBER, OUTSIDER = 61801, 61802, 61803

READ = "import json; print(json.dumps(harness.epoch_fingerprints(json.loads(sys.argv[1]))))"


def uncommented(text):
    return re.sub(r"^#(?=\S)", "", text, flags=re.MULTILINE)


@pytest.mark.parametrize("unit", [UNIT, uncommented(UNIT)], ids=["as shipped", "with every option"])
def test_systemd_accepts_the_unit_and_finds_it_confined(unit, tmp_path):
    need("systemd-analyze")
    path = tmp_path / "shardfeed.service"
    path.write_text(unit.replace("/usr/local/bin/shardfeed", shutil.which("shardfeed")))
    assert path.name not in run("systemd-analyze", "verify", path).stdout  # An unknown key is only a warning.
    run("systemd-analyze", "security", "--offline=true", "--threshold=25", path)


def test_the_account_the_unit_and_the_config_file_agree(tmp_path):
    need("systemd-sysusers")
    (tmp_path / "etc").mkdir()
    plan = run("systemd-sysusers", "--dry-run", f"--root={tmp_path}", DEPLOY / "systemd/sysusers.conf").stdout
    assert f"user '{SETTINGS['User']}'" in plan and f"group '{SETTINGS['Group']}'" in plan
    config = yaml.safe_load(CONFIG)
    assert config["group"] == SETTINGS["Group"]
    assert config["home"] == f"/var/lib/{SETTINGS['StateDirectory']}"
    assert config["cache-dir"] == f"/var/cache/{SETTINGS['CacheDirectory']}"


@contextlib.contextmanager
def service(public, tracer=()):
    """Runs the unit's command, with every line of its config file, until it says that it is ready."""
    (public / "config.yaml").write_text(uncommented(CONFIG))
    os.chown(write_key(public / "cluster.key"), DAEMON, DAEMON)
    for name in "home", "cache":
        (public / name).mkdir(exist_ok=True)
        os.chown(public / name, DAEMON, DAEMON)
    words = SETTINGS["ExecStart"].replace("/usr/local", str(public)).replace("/etc/shardfeed", str(public)).split()
    address = free_address()
    here = {"home": public / "home", "cache_dir": public / "cache", "root": public / "data", "group": DAEMON}
    here |= {"http": free_port(), "bind": address, "join": address}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.settimeout(PATIENCE)
        env = environment(public, NOTIFY_SOCKET="@" + systemd.getsockname()[1:].decode())
        env |= {f"SHARDFEED_{name.upper()}": str(value) for name, value in here.items()}
        with running(*tracer, *as_user(DAEMON), *words, env=env, cwd="/", umask=int(SETTINGS["UMask"], 8)) as process:
            try:
                assert systemd.recv(100) == b"READY=1"
                yield process
            finally:
                if daemon_pid(public / "home"):
                    kill_daemon(public / "home")


@pytest.fixture
def data(public):
    """Spec keys for the shared images. Beside the root lies a folder that only the daemon's user may read."""
    need_root()
    private = make_images(public / "data-private", 4)
    for path in open_to_all(private), *private.rglob("*"):
        os.chown(path, DAEMON, DAEMON)
    private.chmod(0o700)
    open_to_all(make_images(public / "data/train", 20).parent)
    return {"source": str(public / "data/train"), "batch_size": 2, "timeout": PATIENCE}


def as_worker(public, uid, script, *arguments):
    words = [*python_as(uid, [DAEMON] if uid == MEMBER else [], script), *arguments]
    return words, {"env": environment(public, SHARDFEED_HOME=public / "home"), "cwd": "/"}


def read_as(public, uid, spec):
    words, options = as_worker(public, uid, READ, json.dumps(spec, default=str))
    return run(*words, check=False, **options).stdout


def test_a_member_is_served_and_an_outsider_is_not(public, data, transport):
    spec = data | {"transport": transport}
    with service(public):
        assert read_as(public, MEMBER, spec).strip() == json.dumps(epoch_fingerprints(spec))
        assert re.search(r"DaemonError: .*Permission denied", read_as(public, OUTSIDER, spec))
        status = run(*as_user(OUTSIDER), public / "bin/shardfeed", "status", "--home", public / "home", check=False)
        assert status.returncode == 1 and "join the daemon's --group" in status.stdout


def test_a_member_cannot_stop_the_daemon_or_read_its_cache_and_key(public, data):
    with service(public) as daemon:
        read_as(public, MEMBER, data)
        member = as_user(MEMBER, DAEMON)
        for words in ["stop"], ["cache", "rm", "--all"]:
            done = run(*member, public / "bin/shardfeed", *words, "--home", public / "home", check=False)
            assert done.returncode == 1 and "only its owner" in done.stdout
        files = run(*member, "find", public / "home", public / "cache", "-type", "f", "-readable", check=False).stdout
        readable = {os.path.basename(line) for line in files.splitlines() if not line.startswith("find:")}
        assert readable == {"daemon.json", "daemon.lock", "daemon.pid", "token"}
        assert daemon.poll() is None


def test_nobody_reads_outside_the_root(public, data):
    root, private = public / "data", public / "data-private"
    (root / "folder-link").symlink_to(private)
    (root / "file-links").mkdir(mode=0o755)
    (root / "file-links/0.png").symlink_to(private / "c000/00000.png")
    (root / "manifest.csv").write_text(f"path,label\n{private}/c000/00000.png,0\n")
    manifest = {"type": "manifest", "path": root / "manifest.csv"}
    with service(public):
        for source in private, root / "../data-private", root / "folder-link", root / "file-links", manifest:
            spec = data | {"source": source, "max_bad": 0}
            assert epoch_fingerprints(spec)  # A daemon without --root reads it.
            assert re.search(r"(Data|Spec)Error: .*outside", read_as(public, MEMBER, spec), re.DOTALL), source
            assert "Permission denied" in read_as(public, OUTSIDER, spec)


def test_a_members_job_waits_through_a_restart(public, data):
    script = """
import json
with shardfeed.Loader(**json.loads(sys.argv[1]), prefetch=1) as loader:
    loop = iter(loader)
    batches = [next(loop)]
    print(flush=True); input()
    print(json.dumps(harness.fingerprints([*batches, *loop])))
"""
    words, options = as_worker(public, MEMBER, script, json.dumps(data))
    with contextlib.ExitStack() as stack:
        with service(public) as first:
            worker = stack.enter_context(running(*words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options))
            assert worker.stdout.readline() == "\n"
            first.terminate()
            assert first.wait(PATIENCE) == 0
        print(file=worker.stdin, flush=True)
        children = f"/proc/{worker.pid}/task/{worker.pid}/children"
        for _ in range(4):  # More failed starts than a worker allows a daemon of its own.
            eventually(lambda: run("cat", children).stdout, "the worker looks for a daemon")
            starter = int(run("cat", children).stdout)
            os.kill(starter, signal.SIGKILL)
            eventually(lambda pid=starter: not os.path.exists(f"/proc/{pid}"), "the worker has seen it fail")
        with service(public):
            assert json.loads(worker.stdout.readline()) == epoch_fingerprints(data)


def system_calls(group):
    names = re.findall(r"^ +([@\w-]+)$", run("systemd-analyze", "syscall-filter", group).stdout, re.MULTILINE)
    return {call for name in names for call in (system_calls(name) if name[0] == "@" else [name])}


def test_the_daemon_keeps_to_the_units_system_calls_and_address_families(public, data):
    need("strace", "systemd-analyze")
    if run("strace", "true", check=False).returncode:
        pytest.skip("needs leave to trace processes")
    with service(public, ["strace", "-f", "-o", public / "trace"]) as tracer:
        epoch_fingerprints(data, home=public / "home")
        command("stop", "--home", public / "home")
        assert tracer.wait(PATIENCE) == 0
    trace = (public / "trace").read_text().split('/bin/shardfeed", [', 1)[1]
    calls = set(re.findall(r"^\d+ +(\w+)\(", trace, re.MULTILINE))
    assert "memfd_create" in calls
    assert not calls - system_calls(SETTINGS["SystemCallFilter"])
    assert set(re.findall(r"socket\((AF_\w+)", trace)) <= set(SETTINGS["RestrictAddressFamilies"].split())
    assert "PROT_WRITE|PROT_EXEC" not in trace
