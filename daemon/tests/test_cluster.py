"""How daemons find each other, and whom they refuse."""

import json
import signal
import socket
from pathlib import Path

import pytest
from harness import PATIENCE, command, epoch_fingerprints, eventually, make_images
from hosts import NAMES, Cluster, need_namespaces, write_key
from test_jobs import alone, job, run

import shardfeed


@pytest.fixture
def cluster():
    with Cluster() as cluster:
        yield cluster


def assert_serves_a_job(hosts, spec):
    ranks = job(spec, hosts)
    assert run(ranks) == alone(ranks)


@pytest.mark.parametrize("order", [(2, 1, 0), (1, 0, 2)])
def test_the_seed_may_start_at_any_time(cluster, spec, order):
    for number in order:
        cluster.hosts[number].start()
    assert_serves_a_job(cluster.hosts, spec)


def test_a_restarted_seed_is_found_again_though_it_knows_nobody(cluster, spec):
    cluster.start()
    for how in signal.SIGTERM, signal.SIGKILL:
        cluster.hosts[0].end(how)
        cluster.hosts[0].start()
        assert_serves_a_job(cluster.hosts, spec)


def test_a_worker_restarts_a_member_as_a_member(cluster, spec):
    cluster.start()
    cluster.hosts[1].end()
    assert_serves_a_job(cluster.hosts, spec)


def test_a_host_with_several_interfaces_advertises_the_one_that_leads_to_its_seed():
    need_namespaces()
    with Cluster(NAMES[:2], namespaces=True) as cluster:
        seed, host = cluster.hosts
        host.namespace.plug(cluster.new_switch(), "fabric", "10.1.0.2")
        host.namespace.run("ip route add default dev fabric")
        host.flags[host.flags.index("--bind") + 1] = ":7946"
        cluster.start()
        assert seed.answering()[host.name]["addr"] == "10.77.0.2:7946"


def test_a_second_daemon_of_one_name_is_refused(cluster):
    first, second, _ = cluster.hosts
    first.start()
    second.name = first.name
    assert second.launch().wait(PATIENCE) != 0
    assert 'already named "ash"' in second.log.read_text()
    assert first.pid


def test_bind_without_a_key_is_refused(cluster):
    host = cluster.hosts[0]
    done = command("serve", "--home", host.home, "--bind", host.address, check=False, timeout=PATIENCE)
    assert done.returncode != 0 and "--bind needs --key-file" in done.stderr


def test_a_daemon_with_another_key_is_told_so_and_stays_out(cluster, spec):
    member, stranger, _ = cluster.hosts
    stranger.flags[1] = write_key(cluster.folder / "other.key")
    member.start()
    stranger.start()
    eventually(lambda: "has another cluster key" in stranger.log.read_text(), "the log names the cause")
    assert [m["name"] for m in member.status()["members"]] == [member.name]
    errors = run(job(spec | {"timeout": 2}, [member, stranger]))
    assert all(isinstance(error, shardfeed.ClusterError) for error in errors)
    assert "has another cluster key" in str(errors[1])


def nats_of(host):
    return json.loads((host.home / "daemon.json").read_text())["url"], (host.home / "token").read_text()


@pytest.mark.parametrize("credentials", [{}, {"auth_token": "a guess"}])
def test_a_client_without_the_token_is_refused(cluster, credentials):
    host = cluster.hosts[0]
    host.start()
    address, port = nats_of(host)[0].removeprefix("nats://").split(":")
    assert address == "127.0.0.1"
    with socket.create_connection((address, int(port)), PATIENCE) as client, client.makefile() as lines:
        client.sendall(f"CONNECT {json.dumps(credentials)}\r\nPING\r\n".encode())
        assert lines.readlines()[1:] == ["-ERR 'Authorization Violation'\n"]
    eventually(lambda: "lacks the token" in host.log.read_text(), "the log names the cause")


def test_nothing_outside_root_is_read_even_through_a_link_or_another_member(cluster, tmp_path):
    guarded, other, _ = cluster.hosts
    root, outside = tmp_path / "root", make_images(tmp_path / "outside", 4)
    for name in "plain", "linked file", "linked class":
        make_images(root / name, 4)
    (root / "linked source").symlink_to(outside)
    (root / "linked file/c000/link.png").symlink_to(outside / "c000/00000.png")
    (root / "linked class/c001").symlink_to(outside / "c000")
    guarded.flags += ["--root", root]
    guarded.start()
    other.start()
    for way in {"home": guarded.home}, {"home": other.home, "node": guarded.name}:
        assert len(epoch_fingerprints(way, source=root / "plain", batch_size=2)) == 2
        for source in outside, root / "../outside", *root.glob("linked *"):
            with pytest.raises(shardfeed.Error, match="--root"):
                epoch_fingerprints(way, source=source, batch_size=2)


def test_members_on_an_existing_nats_server_serve_a_job_and_reveal_no_secret(cluster, spec):
    hub = cluster.new_host("hub")  # A daemon's embedded server is a nats-server like any other.
    hub.start()
    url, password = nats_of(hub)
    for host in cluster.hosts:
        host.flags += ["--nats", url, "--log-level", "debug"]
        host.start({"SHARDFEED_NATS_TOKEN": password})
    assert_serves_a_job(cluster.hosts, spec)
    assert_no_secret(cluster, password)


def test_a_mesh_reveals_no_secret(cluster, spec):
    for host in cluster.hosts:
        host.flags += ["--log-level", "debug"]
    cluster.start()
    assert_serves_a_job(cluster.hosts, spec)
    assert_no_secret(cluster)


def assert_no_secret(cluster, *secrets):
    for host in cluster.hosts:
        public = json.dumps(host.status())
        for path in host.log, Path(f"/proc/{host.pid}/cmdline"), host.home / "serve.json", host.home / "daemon.json":
            public += path.read_text()
        for path in cluster.key, host.home / "token", host.home / "stop.key":
            secrets += (path.read_text().strip(),)
        assert not [secret for secret in secrets if secret in public]
