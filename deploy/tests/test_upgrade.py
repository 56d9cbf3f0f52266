"""Releases, and replacing one with another under a running job."""

import json
import os
import re
import shutil
import tarfile
import zipfile

import pytest
import test_jobs
from harness import ROOT, command, daemon_pid, epoch_fingerprints, fingerprints
from hosts import Cluster
from tools import DEPLOY, run

import shardfeed


def build(folder, version, protocol):
    """Builds the command as another release. `make` knows where the C libraries are."""
    source = ROOT / "daemon/wire/wire.go"
    text = re.sub(r"const Version = .*", f'const Version = "{version}"', source.read_text())
    (folder / "wire.go").write_text(re.sub(r"const Protocol = .*", f"const Protocol = {protocol}", text))
    (folder / "overlay.json").write_text(json.dumps({"Replace": {str(source): str(folder / "wire.go")}}))
    flags = f"{run('go', 'env', 'GOFLAGS').stdout.strip()} -overlay={folder}/overlay.json"
    run("make", "build", f"PROGRAM={folder}/shardfeed", cwd=ROOT, env=os.environ | {"GOFLAGS": flags})
    return folder


@pytest.fixture(scope="module")
def next_release(tmp_path_factory):
    return build(tmp_path_factory.mktemp("next"), "98.0.0", shardfeed._version.PROTOCOL)


def install(release, monkeypatch):
    monkeypatch.setenv("PATH", f"{release}:{os.environ['PATH']}")


def member(home):
    return json.loads(command("status", "--json", "--home", home).stdout)["members"][0]


def test_an_upgrade_mid_job_costs_a_pause_and_keeps_the_cache(spec, own_home, transport, next_release, monkeypatch):
    want = epoch_fingerprints(spec) + epoch_fingerprints(spec, 1)
    with shardfeed.Loader(**spec, home=own_home, transport=transport, prefetch=1) as loader:
        batches = list(loader)
        loop = iter(loader)
        batches.append(next(loop))
        install(next_release, monkeypatch)
        command("stop", "--home", own_home)
        assert fingerprints([*batches, *loop]) == want
    new = member(own_home)
    assert new["version"] == "98.0.0"
    assert new["produce"]["hits"] > 0 and new["produce"]["misses"] == 0


def test_a_cluster_is_upgraded_host_by_host_under_a_job(spec, next_release, monkeypatch):
    with Cluster() as cluster:
        cluster.start()
        ranks = test_jobs.job(spec | {"batch_size": 1, "prefetch": 1}, cluster.hosts)
        want = test_jobs.alone(ranks)
        with test_jobs.started(ranks) as loops:
            install(next_release, monkeypatch)
            got = [[] for _ in loops]
            for host in cluster.hosts:
                command("stop", "--home", host.home)
                host.start()
                cluster.await_whole()
                for batches, loop in zip(got, loops, strict=True):
                    batches += [next(loop) for _ in range(3)]
                mixed = f"runs version {shardfeed.__version__}" in command("doctor", "--home", host.home).stdout
                assert mixed == (host is not cluster.hosts[-1])
            for batches, loop, prints in zip(got, loops, want, strict=True):
                assert fingerprints([*batches, *loop]) == prints[1:]


def test_a_daemon_of_another_protocol_is_named_and_can_be_replaced(spec, own_home, tmp_path, monkeypatch):
    stranger = build(tmp_path, "99.0.0", 99)
    both = rf'client is version "{shardfeed.__version__}".*version "99\.0\.0" \(protocol 99\).*shardfeed stop'
    (tmp_path / "spec.json").write_text(json.dumps({"source": str(spec["source"]), "batch_size": 1}))
    with shardfeed.Loader(**spec, home=own_home, prefetch=1) as loader:
        loop = iter(loader)
        batches = [next(loop)]
        with monkeypatch.context() as patch:
            install(stranger, patch)
            command("stop", "--home", own_home)
            with pytest.raises(shardfeed.DaemonError, match=both):
                while True:
                    batches.append(next(loop))
        assert re.search(both, command("warm", tmp_path / "spec.json", "--home", own_home, check=False).stderr)
        command("stop", "--home", own_home)
        assert not daemon_pid(own_home)
        assert fingerprints([*batches, *loop]) == epoch_fingerprints(spec)


def test_a_release_runs_and_carries_every_notice_and_no_key(tmp_path, request):
    key = DEPLOY / "kubernetes/release-test.key"
    key.touch()
    request.addfinalizer(key.unlink)
    run("make", "release", f"DIST={tmp_path}", cwd=ROOT)
    assert run("sha256sum", "--check", "SHA256SUMS", cwd=tmp_path).stdout.count(": OK") == 2
    (archive,), (wheel,) = tmp_path.glob("*.tar.gz"), tmp_path.glob("*manylinux*.whl")
    with tarfile.open(archive) as tar:
        assert not [name for name in tar.getnames() if name.endswith(".key")]
    run("tar", "-xzf", archive, "--strip-components=1", cwd=tmp_path)
    program = tmp_path / "bin/shardfeed"
    assert shardfeed.__version__ in run(program, "--version").stdout
    assert not re.search("jpeg|deflate", run("ldd", program).stdout)
    assert (tmp_path / "deploy/systemd/shardfeed.service").exists() and (tmp_path / "docs/runbook.md").exists()
    assert shutil.which(tmp_path / "deploy/local/cluster.sh")

    notices = (tmp_path / "THIRD_PARTY_NOTICES.txt").read_bytes()
    with zipfile.ZipFile(wheel) as content:
        assert content.read("shardfeed/THIRD_PARTY_NOTICES.txt") == notices
    preface, *parts = re.split(r"\n={80}\n(.*)\n={80}\n", notices.decode())
    licences = dict(zip(parts[::2], parts[1::2], strict=True))
    modules = re.findall(r"^\tdep\t(\S+)\t(\S+)", run("go", "version", "-m", program).stdout, re.MULTILINE)
    assert modules and "Independent JPEG Group" in preface
    for name in "libjpeg", "libdeflate", *map(" ".join, modules):
        assert re.search("(?i)warrant", licences[name]), name
