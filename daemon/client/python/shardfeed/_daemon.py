"""Finds the daemon, starts one if need be, and asks it until it answers."""

import json
import os
import shutil
import socket
import subprocess
import sysconfig
import time
from pathlib import Path
from typing import Any

from ._nats import Connection, own_socket
from ._wait import HungUpError, LostError, Wait, printable
from .errors import ClusterError, DaemonError, DataError, SpecError

Json = dict[str, Any]

_POLL = 0.02
_LONGEST_SOCKET_PATH = 100
_ERRORS: dict[str, type[Exception]] = {"spec": SpecError, "data": DataError, "cluster": ClusterError, "gone": LostError}
_decode = json.JSONDecoder().raw_decode


def decode(body: bytearray) -> Json:
    message: Json = _decode(body.decode())[0]
    return message


def failure(error: Json) -> Exception:
    """Turns the daemon's error into an exception."""
    return _ERRORS.get(error["kind"], DaemonError)(printable(error["message"]))


def program() -> str:
    """Finds the `shardfeed` command, preferring the one that was installed with this package."""
    packages = Path(__file__).parent.parent
    prefix = packages.parents[2] if packages.match("lib*/python*/*-packages") else packages  # Or `pip --target`.
    folders = [prefix / "bin", sysconfig.get_path("scripts"), *os.get_exec_path()]
    found = shutil.which("shardfeed", path=os.pathsep.join(map(str, folders)))
    if found is None:
        raise DaemonError("no daemon is running, and the `shardfeed` command that starts one is not on PATH")
    return found


class Daemon:
    """Whichever daemon lives in one home, now or after a restart."""

    def __init__(self, home: str | None) -> None:
        self.home = home or os.environ.get("SHARDFEED_HOME")
        if self.home:
            self.home = os.path.abspath(os.path.expanduser(self.home))
        self._address: Json = {}
        self._served = False

    def ask(self, verb: str, request: Json, timeout: float) -> Json:
        """Returns the reply to a request."""
        wait = Wait(timeout)
        while True:
            try:
                connection, reply = self.converse(verb, request, wait)
            except LostError as lost:
                self.recover(lost, wait)
            else:
                connection.close()
                return reply

    def converse(self, verb: str, request: Json, wait: Wait) -> tuple[Connection, Json]:
        """Makes one attempt at a request. The caller closes the connection, on which more may follow the reply."""
        connection = self._connect(wait)
        try:
            connection.request(f"{self._address['subject']}.{verb}", json.dumps(request).encode(), wait)
            while True:
                message = decode(connection.body(connection.head(wait)[1], wait))
                if "reply" in message:
                    return connection, message["reply"]
                if "error" in message:
                    raise failure(message["error"])
                if "beat" not in message:
                    raise LostError("its reply went missing")
                if verb == "meet":
                    wait.progress()  # The daemon times a meeting, because only it can name who is missing.
                wait.beat(message["beat"])
                wait.show(message["beat"])
        except BaseException:
            connection.close()
            raise
        finally:
            wait.hide()

    def recover(self, lost: LostError, wait: Wait) -> None:
        """Prepares another attempt, or raises if there have been too many."""
        wait.trouble = f"{lost} (process {self._address.get('pid')}, home {self.home})"
        if isinstance(lost, HungUpError):
            wait.died((self._address["pid"], self._address["url"]), f"{wait.trouble}; see daemon.log there")
        time.sleep(_POLL)
        wait.tick()

    def local_socket(self) -> socket.socket:
        """Connects to the Unix socket in home."""
        sock, path = own_socket(socket.AF_UNIX), f"{self.home}/shm.sock"
        try:
            if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
                sock.connect(path)
            else:
                folder = os.open(str(self.home), os.O_PATH)
                try:
                    sock.connect(f"/proc/self/fd/{folder}/shm.sock")
                finally:
                    os.close(folder)
        except BaseException:
            sock.close()
            raise
        return sock

    def _connect(self, wait: Wait) -> Connection:
        while True:
            connection = self._try(wait) or self._start(wait)
            if connection:
                self._served = True
                return connection

    def _try(self, wait: Wait) -> Connection | None:
        """Connects to the daemon that home's files describe, if it lives."""
        if not self.home:
            return None
        try:
            address = json.loads(Path(self.home, "daemon.json").read_bytes())
            token = Path(self.home, "token").read_text().strip()
            # Anyone may have taken a dead daemon's port, but only its owner can listen in home.
            self.local_socket().close()
            self._address = address
            return Connection(address["url"], token, wait)
        except (FileNotFoundError, NotADirectoryError, ConnectionError, HungUpError, ValueError):
            return None
        except BlockingIOError as error:
            raise LostError("it accepts no connections, so it may be frozen") from error
        except OSError as error:
            raise DaemonError(f"cannot reach the daemon in {self.home}: {error}") from error

    def _start(self, wait: Wait) -> Connection | None:
        """Runs `shardfeed start`, and meanwhile watches for a daemon that somebody else brings up."""
        command = [program(), "start", *(["--home", self.home] if self.home else [])]
        wait.trouble = f"`{' '.join(command)}` has not brought it up"
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as starter:
            try:
                while True:
                    try:
                        output, complaint = starter.communicate(timeout=_POLL)
                        break
                    except subprocess.TimeoutExpired:
                        wait.tick()
                        wait.silent = 0.0
                        if connection := self._try(wait):
                            return connection
            finally:
                starter.kill()
        if output.strip():
            self.home = json.loads(output)["home"]
            if connection := self._try(wait):
                return connection
        if not self._left_to_its_owner():
            wait.died(object(), complaint.decode(errors="replace").strip() or f"nothing answers in {self.home}")
        return None

    def _left_to_its_owner(self) -> bool:
        """Reports whether another user's daemon has served us. Its return after an upgrade is worth the wait."""
        try:
            return self._served and os.stat(str(self.home)).st_uid != os.geteuid()
        except OSError:
            return False
