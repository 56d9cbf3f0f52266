"""As much of a NATS client as one conversation needs.

It blocks, and has no thread or event loop: those would compete with training for the interpreter, go stale during a
long step and break in a fork. Bulk data goes from the socket straight into its array.
"""

import contextlib
import json
import os
import re
import socket
import struct
import weakref
from urllib.parse import urlsplit

from ._wait import TICK, HungUpError, LostError, Wait
from .errors import SpecError

_BUFFER = 1 << 16
_QUIETLY = getattr(socket, "MSG_NOSIGNAL", 0)
_HEAD = re.compile(rb"(?:\r\n)?MSG _INBOX\.[0-9a-f]{24}([.0-9]*) [12] (?:[^ \r]+ )??([0-9]+)\r\n")
_TIMEVAL = struct.pack("ll", 0, int(TICK * 1e6))

_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def own_socket(family: socket.AddressFamily) -> socket.socket:
    """Makes a socket that a forked child drops, and whose calls raise BlockingIOError after a tick."""
    sock = socket.socket(family, socket.SOCK_STREAM)
    _sockets.add(sock)
    sock.settimeout(None)  # Python's own timeouts cost a second system call each time.
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _TIMEVAL)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, _TIMEVAL)
    return sock


def _drop_inherited_sockets() -> None:
    for sock in list(_sockets):
        sock.close()


os.register_at_fork(after_in_child=_drop_inherited_sockets)


class Connection:
    """A connection that listens on one inbox and on the subjects below it."""

    def __init__(self, url: str, token: str, wait: Wait) -> None:
        address = urlsplit(url)
        self._inbox = b"_INBOX." + os.urandom(12).hex().encode()
        self._buffer = bytearray(_BUFFER)
        self._view = memoryview(self._buffer)
        self._start = self._end = 0
        self._socket = own_socket(socket.AF_INET6 if ":" in (address.hostname or "") else socket.AF_INET)
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket.connect((address.hostname, address.port))
            self._greet(token, wait)
        except BaseException:
            self.close()
            raise

    def _greet(self, token: str, wait: Wait) -> None:
        self._max_payload: int = json.loads(self._line(wait).removeprefix(b"INFO"))["max_payload"]
        hello = {"auth_token": token, "lang": "python", "verbose": False, "headers": True, "no_responders": True}
        inbox = self._inbox
        self._send(
            b"CONNECT %b\r\nSUB %b 1\r\nSUB %b.> 2\r\nPING\r\n" % (json.dumps(hello).encode(), inbox, inbox), wait
        )
        while (line := self._line(wait)) != b"PONG":
            self._control(line, wait)

    def close(self) -> None:
        self._socket.close()

    def request(self, subject: str, payload: bytes, wait: Wait) -> None:
        """Publishes a message whose answers come to the inbox."""
        if len(payload) > self._max_payload:
            raise SpecError(
                f"the spec takes {len(payload):,} bytes to send, over the limit of {self._max_payload:,}; "
                "put long lists of files in a manifest"
            )
        self._send(b"PUB %b %b %d\r\n%b\r\n" % (subject.encode(), self._inbox, len(payload), payload), wait)

    def publish(self, subject: bytes, payload: bytes, wait: Wait) -> None:
        self._send(b"PUB %b %d\r\n%b\r\n" % (subject, len(payload), payload), wait)

    def publish_last(self, subject: bytes, payload: bytes) -> None:
        """Publishes a farewell if that takes no waiting."""
        with contextlib.suppress(OSError):
            self._socket.send(b"PUB %b %d\r\n%b\r\n" % (subject, len(payload), payload), _QUIETLY | socket.MSG_DONTWAIT)

    def readable(self) -> bool:
        """Reports, without waiting, whether something has begun to arrive."""
        if self._end - self._start > 2:  # More than the end of the last message.
            return True
        try:
            return len(self._socket.recv(3, socket.MSG_PEEK | socket.MSG_DONTWAIT)) > 2
        except OSError:
            return False

    def head(self, wait: Wait) -> tuple[bytes, int]:
        """Waits for a message, and returns what its subject adds to the inbox and the size of the body that follows."""
        while not (match := _HEAD.match(self._buffer, self._start, self._end)):
            if self._buffer.find(b"\r\n", self._start + 2, self._end) < 0:
                self._fill(wait)
            else:
                self._control(self._line(wait), wait)
        self._start = match.end()
        return match[1], int(match[2])

    def body(self, size: int, wait: Wait) -> bytearray:
        start = self._start
        if start + size <= self._end:
            self._start += size
            return self._buffer[start : start + size]
        body = bytearray(size)
        self.body_into(memoryview(body), wait)
        return body

    def body_into(self, target: memoryview, wait: Wait) -> None:
        got = min(len(target), self._end - self._start)
        target[:got] = self._view[self._start : self._start + got]
        self._start += got
        while got < len(target):
            got += self._receive(target[got:], wait)

    def _control(self, line: bytes, wait: Wait) -> None:
        if line == b"PING":
            self._send(b"PONG\r\n", wait)
        elif line.startswith(b"HMSG "):  # Only the server's "no responders" status has headers.
            raise LostError("it takes no requests")
        elif line.startswith(b"-ERR"):
            raise LostError("its NATS server says " + line[5:].decode(errors="replace"))

    def _line(self, wait: Wait) -> bytes:
        """Returns the next line that is not empty, so that the line end after a body needs no reading of its own."""
        while True:
            start, end = self._start, self._end
            stop = self._buffer.find(b"\r\n", start, end)
            if stop >= 0:
                self._start = stop + 2
                if stop > start:
                    return self._view[start:stop].tobytes()
            else:
                self._fill(wait)

    def _fill(self, wait: Wait) -> None:
        start, end = self._start, self._end
        if end - start == _BUFFER:
            raise LostError("its address answers with something other than NATS")
        self._view[: end - start] = self._view[start:end]
        self._start, self._end = 0, end - start
        self._end += self._receive(self._view[self._end :], wait)

    def _receive(self, target: memoryview, wait: Wait) -> int:
        while True:
            try:
                count = self._socket.recv_into(target)
            except BlockingIOError:
                wait.idle()
                continue
            except ConnectionError:
                count = 0
            if count == 0:
                raise HungUpError("it closed the connection")
            wait.silent = 0.0
            return count

    def _send(self, data: bytes, wait: Wait) -> None:
        while data:
            try:
                data = data[self._socket.send(data, _QUIETLY) :]
            except BlockingIOError:
                wait.idle()
            except ConnectionError:
                return  # What the daemon sent before it went is still good, and reading finds the end.
