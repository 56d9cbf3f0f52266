"""The operator's commands, the config file and the daemon's life, through the real program."""

import contextlib
import json
import os
import re
import resource
import signal
import socket
import subprocess
import urllib.request

import pytest
from harness import PATIENCE, command, daemon_pid, epoch_fingerprints, eventually, fingerprints, free_port, kill_daemon

import shardfeed


@pytest.fixture
def home(own_home, monkeypatch):
    monkeypatch.setenv("SHARDFEED_HOME", str(own_home))
    return own_home


def answer(*arguments, **options):
    return json.loads(command(*arguments, "--json", **options).stdout)


def member():
    return answer("status")["members"][0]


@contextlib.contextmanager
def running(*arguments):
    words = ["shardfeed", *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def serving(home, *flags):
    with running("serve", *flags) as daemon:
        eventually(lambda: daemon_pid(home) == daemon.pid or daemon.poll() is not None, "the daemon is ready")
        assert daemon.poll() is None, daemon.stderr.read()
        yield daemon


def test_every_command_has_an_example_and_is_completed(monkeypatch):
    listed = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", command("--help").stdout, re.MULTILINE)
    assert {"serve", "cache rm", "doctor"} <= set(listed)
    for name in listed:
        assert re.search(rf"Examples?:.*shardfeed {name}", command(*name.split(), "--help").stdout, re.DOTALL), name
    assert re.fullmatch(r"shardfeed \d+\.\d+\.\d+ \(protocol \d+\)\n", command("--version").stdout)
    script = command("completion", "bash").stdout + "complete -p shardfeed"
    assert "-C" in subprocess.check_output(["bash", "-c", script], text=True)
    monkeypatch.setenv("COMP_LINE", "shardfeed serve --cache-")
    assert sorted(command().stdout.split()) == ["--cache-dir", "--cache-size"]


def test_eight_racing_starters_get_one_private_daemon(home):
    assert "no daemon is running" in command("status", check=False).stderr
    home.chmod(0o755)
    with contextlib.ExitStack() as stack:
        starters = [stack.enter_context(running("start")) for _ in range(8)]
        pids = {json.loads(starter.communicate()[0])["pid"] for starter in starters}
    assert pids == {int((home / "daemon.pid").read_text())}
    assert (home / "daemon.log").read_text().count("msg=ready") == 1
    assert [path.name for path in [home, *home.iterdir()] if path.stat().st_mode & 0o077] == []
    command("stop")
    assert daemon_pid(home) is None
    assert "no daemon is running" in command("stop").stdout


def test_a_home_that_others_may_write_to_is_refused(home):
    (home / "notes.txt").touch()
    home.chmod(0o777)
    assert "others may write" in command("start", check=False).stderr
    assert home.stat().st_mode & 0o777 == 0o777


def test_serve_tells_systemd_logs_json_and_ends_on_sigterm(home, monkeypatch, spec):
    port = free_port()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + systemd.getsockname()[1:].decode())
        with serving(home, "--log-format=json", f"--http=:{port}") as daemon:
            assert systemd.recv(100) == b"READY=1"
            assert "already runs" in command("serve", check=False).stderr
            epoch_fingerprints(spec)
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            metrics = direct.open(f"http://127.0.0.1:{port}/metrics").read().decode()
            assert float(re.search(r"^shardfeed_samples_total (.*)", metrics, re.MULTILINE)[1]) >= 46
            daemon.terminate()
            log = [json.loads(line) for line in daemon.communicate()[1].splitlines()]
    assert daemon.returncode == 0
    assert f"http://127.0.0.1:{port}" in [line.get("url") for line in log]
    assert not (home / "daemon.pid").exists()


def test_flags_beat_variables_beat_the_file_and_a_restart_keeps_them(home, tmp_path, monkeypatch):
    config = tmp_path / "config.yaml"
    config.write_text("# A comment\r\nname: file\r\nthreads: 5\r\ncache_size: 7MB\r\ncache-dir: here\r\n", "utf-16")
    for name, value in {"NAME": "variable", "THREADS": "3", "CACHE_SIZE": ""}.items():
        monkeypatch.setenv(f"SHARDFEED_{name}", value)

    def settings():
        own = member()
        return own["name"], own["threads"], own["cache"]["budget"], os.path.dirname(own["cache"]["dir"])

    with serving(home, "--config", config, "--name=flag"):
        assert settings() == ("flag", 3, 7_000_000, str(tmp_path / "here"))
        kill_daemon(home)
    command("start")
    assert settings() == ("flag", 3, 7_000_000, str(tmp_path / "here"))
    command("stop", "--forget")
    command("start")
    assert settings()[0] == "variable"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("cache-sise: 1GB", 'no key "cache-sise"'),
        ("cache-size: 1,5GB", '"1,5GB"'),
        ("cache-size: 1\ncache_size: 2", "twice"),
        ("threads: 1\n---\nthreads: 2", "twice"),
        ("threads: [1, 2]", "line 1: threads takes one value"),
        ("threads=4", "flag: value"),
        ("http: localhost", "give a port"),
        ("pprof: true", "needs --http"),
        ("#" * 300_000, "256 KiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_config_file_names_the_cause(home, tmp_path, text, says):
    (tmp_path / "config.yaml").write_text(text)
    done = command("serve", "--config", tmp_path / "config.yaml", check=False, timeout=PATIENCE)
    assert done.returncode != 0
    assert says in done.stderr


def test_status_shows_ranks_and_watch_outlasts_the_daemon(home, spec):
    with running("status", "--watch", "--json") as watch:
        assert "no daemon" in json.loads(watch.stdout.readline())["error"]
        with shardfeed.Loader(**spec | {"shuffle": False}, rank=1, world_size=2) as loader:
            next(iter(loader))
            eventually(lambda: json.loads(watch.stdout.readline()).get("jobs"), "the job is shown")
            assert re.search(r"^1 +\S+ +23 samples +0 +[01] of 6 +\d+%$", command("status").stdout, re.MULTILINE)
        watch.send_signal(signal.SIGINT)
        assert watch.wait() == 0


def test_the_verdicts_remedy_ends_the_misses(home, spec):
    def verdict_while_reading():
        for _ in range(5):
            fingerprints(loader)
        verdict = answer("status")["verdict"]
        return verdict["cause"] == "cache_small" and verdict

    spec |= {"ops": [{"resize": [600, 600]}, {"random_crop": 8}]}
    with serving(home, "--cache-size=1MB", "--threads=1"), shardfeed.Loader(**spec) as loader:
        size = re.search(r"--cache-size to (\w+)", eventually(verdict_while_reading, "the cache is blamed")["remedy"])[
            1
        ]
    with serving(home, f"--cache-size={size}"):
        epoch_fingerprints(spec)
        eventually(lambda: answer("cache", "ls")[0]["entries"] >= 46, "every sample is cached")


def test_cache_rm_spares_a_running_job(home, spec):
    expected = epoch_fingerprints(spec, epoch=1)
    with shardfeed.Loader(**spec) as loader:
        fingerprints(loader)
        (entry,) = answer("cache", "ls")
        assert "nothing was deleted" in command("cache", "rm", entry["id"], "unknown", check=False).stderr
        assert "in use" in command("cache", "rm", entry["id"]).stdout
        assert fingerprints(loader) == expected
    eventually(lambda: answer("cache", "ls") == [], "the cache has gone")


def test_cache_works_without_a_daemon_where_serve_had_it(home, spec, tmp_path, monkeypatch):
    assert answer("cache", "ls") == []
    with serving(home, "--cache-dir", tmp_path):
        epoch_fingerprints(spec)
        command("stop")
    assert answer("cache", "ls")[0]["id"] in command("cache").stdout
    monkeypatch.setenv("SHARDFEED_ALL", "true")
    assert "--all" in command("cache", "rm", check=False).stderr
    assert "deleted" in command("cache", "rm", "--all").stdout
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
    assert daemon_pid(home) is None


def test_doctor_gives_remedies(home, tmp_path):
    def troubles(*flags, **options):
        done = command("doctor", "--json", *flags, check=False, **options)
        found = [one for one in json.loads(done.stdout) if one["level"] != "ok"]
        assert all(one["remedy"] for one in found)
        assert done.returncode == any(one["level"] == "fail" for one in found)
        return {one["check"]: one["level"] for one in found}

    key = tmp_path / "key"
    key.write_text("no key")
    assert "fail" not in troubles().values()
    few_files = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))}
    found = troubles("--cpu=generic", "--cache-size=900PB", "--key-file", key, **few_files)
    assert found.items() >= {"cpu": "warn", "cache": "warn", "limits": "warn", "key": "fail"}.items()
    assert troubles("--cache-dir", key / "below")["cache"] == "fail"

    key.chmod(0o600)
    key.write_text(command("keygen").stdout)
    with serving(home, "--key-file", key, f"--bind=127.0.0.1:{free_port()}", f"--join=127.0.0.1:{free_port()}"):
        assert "key" not in eventually(lambda: "peers" in (found := troubles()) and found, "the peer is missed")


def test_demo_and_bench_are_quiet_in_a_pipe_and_leave_nothing(images, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    demo = command("demo", images, "--ranks=3", "--epochs=3", "--batch-size=4")
    assert "every image exactly once in each of 3 epochs" in demo.stdout
    (tmp_path / "spec.json").write_text(json.dumps({"source": str(images), "batch_size": 8}))
    bench = command("bench", tmp_path / "spec.json", "--epochs=3", "--json")
    assert [json.loads(bench.stdout)[lap]["samples"] for lap in ("cold", "warm")] == [46, 92]
    assert demo.stderr == bench.stderr == ""
    assert list(scratch.iterdir()) == []
