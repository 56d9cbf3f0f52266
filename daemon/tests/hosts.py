"""Clusters of real daemons for tests. A host is a home on loopback or, for root, a pair of namespaces as well."""

import contextlib
import functools
import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import PATIENCE, command, daemon_pid, eventually, is_running

NAMES = ("ash", "beech", "elm")


def free_address():
    """One of loopback's millions of addresses, with a port that no outgoing connection takes during a restart."""
    return "127.{}.{}.{}:17946".format(*(secrets.randbelow(250) + 2 for _ in range(3)))


def write_key(path):
    path.touch(mode=0o600)
    path.write_text(command("keygen").stdout)
    return path


@functools.cache
def _has_namespaces():
    trial = "ip link add name one type bridge && ip link add name two type veth peer name three && nft add table t"
    return (
        os.geteuid() == 0
        and all(map(shutil.which, ("unshare", "nsenter", "ip", "nft")))
        and subprocess.run(["unshare", "--net", "--mount", "sh", "-c", trial], check=False).returncode == 0
    )


def need_namespaces():
    if not _has_namespaces():
        pytest.skip("needs root, network and mount namespaces, iproute2 and nftables")


class Namespace:
    """A network and a mount table of its own. They have no name, and vanish with the test however it ends."""

    def __init__(self):
        hold = ["unshare", "--net", "--mount", "sh", "-c", "ip link set lo up && echo && exec cat"]
        self._holder = subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline()
        self.pid = self._holder.pid
        self.enter = ["nsenter", "--target", str(self.pid), "--net", "--mount"]

    def run(self, script):
        subprocess.run([*self.enter, "sh", "-ec", script], check=True)

    def plug(self, switch, interface, address):
        port = f"{interface}-{self.pid}"
        switch.run(
            f"ip link add name {port} type veth peer name {interface} netns {self.pid}\n"
            f"ip link set {port} master switch up"
        )
        self.run(f"ip address add {address}/24 dev {interface}; ip link set {interface} up")

    def close(self):
        self._holder.communicate(timeout=PATIENCE)


class Host:
    """One daemon's home and flags, and every daemon that `serve` has run there."""

    def __init__(self, name, folder):
        self.name, self.home, self.log = name, folder / name, folder / f"{name}.log"
        self.address, self.flags, self.namespace = free_address(), [], None
        self._served = []

    @property
    def pid(self):
        return daemon_pid(self.home)

    def popen(self, words, **options):
        enter = self.namespace.enter if self.namespace else []
        return subprocess.Popen([*enter, *map(str, words)], text=True, **options)

    def launch(self, env=None):
        with self.log.open("a") as log:
            serve = ["shardfeed", "serve", "--home", self.home, "--name", self.name, "--threads", 2, *self.flags]
            self._served.append(self.popen(serve, stdout=log, stderr=log, env=os.environ | (env or {})))
        return self._served[-1]

    def start(self, env=None):
        process = self.launch(env)
        eventually(lambda: self.pid == process.pid or process.poll() is not None, f"{self.name} is ready")
        assert process.poll() is None, self.log.read_text()

    def end(self, how=signal.SIGKILL):
        pid = eventually(lambda: self.pid, f"{self.name} has a daemon")
        os.kill(pid, how)
        eventually(lambda: not is_running(pid), f"{self.name} has gone")

    def status(self):
        process = self.popen(["shardfeed", "status", "--json", "--home", self.home], stdout=subprocess.PIPE)
        return json.loads(process.communicate(timeout=PATIENCE)[0])

    def answering(self):
        """The members that answer this one over NATS, by name."""
        return {member["name"]: member for member in self.status()["members"] if "pid" in member}

    def close(self):
        for process in self._served:
            process.kill()
            process.wait()
        if self.pid:
            self.end()


class Cluster(contextlib.ExitStack):
    """Hosts that share a key, and join through the first. None is started."""

    def __init__(self, names=NAMES, namespaces=False):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="shardfeed-")))
        self.key = write_key(self.folder / "cluster.key")
        self.switch = self.new_switch() if namespaces else None
        self.hosts = [self.new_host(name) for name in names]
        for number, host in enumerate(self.hosts):
            if namespaces:
                host.namespace, host.address = self.new_namespace(), f"10.77.0.{number + 1}:7946"
                host.namespace.plug(self.switch, "lan", f"10.77.0.{number + 1}")
            host.flags = ["--key-file", self.key, "--bind", host.address, "--join", self.hosts[0].address]

    def new_host(self, name):
        return self.enter_context(contextlib.closing(Host(name, self.folder)))

    def new_namespace(self):
        return self.enter_context(contextlib.closing(Namespace()))

    def new_switch(self):
        switch = self.new_namespace()
        switch.run("ip link add name switch type bridge; ip link set switch up")
        return switch

    def start(self):
        for host in self.hosts:
            host.start()
        self.await_whole()

    def await_whole(self):
        names = {host.name for host in self.hosts}
        for host in self.hosts:
            eventually(lambda host=host: names <= set(host.answering()), f"{host.name} hears from every member")
