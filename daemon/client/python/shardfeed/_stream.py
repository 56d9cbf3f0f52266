"""One stream of batches from one daemon, over either transport. A stream is never mended, only replaced."""

import json
import os
import socket
from abc import ABC, abstractmethod

import numpy as np

from ._daemon import Daemon, Json, decode, failure
from ._layout import Batch, Layout
from ._nats import Connection
from ._slots import Slots
from ._wait import LostError, Wait

_ACKNOWLEDGE_BYTES = 2 << 20  # A quarter of the daemon's window.


class Stream(ABC):
    """Reads batches in order, and keeps the daemon `prefetch` batches ahead."""

    slots: Slots | None = None

    def __init__(self, connection: Connection, opened: Json, layout: Layout) -> None:
        self.prefetch: int = opened["prefetch"]
        self.waited = 0.0
        self.copied = False  # Whether the last batch had to be copied out of its slot.
        self._connection, self._layout = connection, layout
        self._control: bytes = opened["control"].encode()
        self._taken = self._asked = 0
        # Asking costs a system call, so a deep queue is topped up a quarter at a time.
        self._low = self.prefetch - max(1, self.prefetch // 4)
        self._early: Json | None = None

    def ready(self, wait: Wait) -> bool:
        """Reports whether the next batch has been announced."""
        while self._early is None and self._connection.readable():
            message = self._message(wait)
            if "beat" not in message:
                self._early = message
        return self._early is not None and "batch" in self._early

    def read(self, wait: Wait) -> tuple[Json, Batch]:
        """Returns the next batch's announcement and its fields."""
        message, self._early = self._early or self._message(wait), None
        while "beat" in message:
            wait.beat(message["beat"])
            message = self._message(wait)
        if "error" in message:
            raise failure(message["error"])
        header = message["batch"]
        if header["seq"] != self._taken:
            raise LostError("a batch went missing")
        batch = self._arrays(header, wait)
        if "text" in header:
            batch.update(header["text"])
        self._taken += 1
        if self._asked - self._taken <= self._low:
            self._ask(self.prefetch - (self._asked - self._taken), wait)
        return header, batch

    def close(self) -> None:
        self._connection.publish_last(self._control, json.dumps({"close": True}).encode())
        self._connection.close()

    def _message(self, wait: Wait) -> Json:
        suffix, size = self._connection.head(wait)
        if suffix:
            raise LostError("a batch's announcement went missing")
        return decode(self._connection.body(size, wait))

    def _credit(self, members: str, wait: Wait) -> None:
        credit = f'{{{members},"taken":{self._taken},"waited":{self.waited:.6f}}}'
        self._connection.publish(self._control, credit.encode(), wait)

    @abstractmethod
    def _arrays(self, header: Json, wait: Wait) -> Batch: ...

    @abstractmethod
    def _ask(self, count: int, wait: Wait) -> None: ...


class NatsStream(Stream):
    """A stream whose bytes follow each announcement in chunks."""

    def __init__(self, connection: Connection, opened: Json, layout: Layout, wait: Wait) -> None:
        super().__init__(connection, opened, layout)
        self._received = self._acknowledged = 0
        self._ask(self.prefetch, wait)

    def _arrays(self, header: Json, wait: Wait) -> Batch:
        slot = np.empty(self._layout.slot_bytes, np.uint8)
        offset = 0
        while offset < len(slot):
            suffix, size = self._connection.head(wait)
            if not suffix:
                message = decode(self._connection.body(size, wait))
                if "beat" in message:
                    wait.beat(message["beat"])
                    continue
                if "error" in message:
                    raise failure(message["error"])
            if suffix != b".%d.%d" % (header["seq"], offset) or offset + size > len(slot):
                raise LostError("part of a batch went missing")
            self._connection.body_into(slot.data[offset : offset + size], wait)
            wait.progress()
            offset += size
            self._received += size
            if self._received - self._acknowledged >= _ACKNOWLEDGE_BYTES:
                self._ask(0, wait)
        return self._layout.arrays(slot, header["rows"])

    def _ask(self, count: int, wait: Wait) -> None:
        self._asked += count
        self._acknowledged = self._received
        self._credit(f'"batches":{count},"received":{self._received}', wait)


class ShmStream(Stream):
    """A stream whose announcements name slots of shared memory."""

    slots: Slots

    def __init__(self, connection: Connection, opened: Json, layout: Layout, wait: Wait, daemon: Daemon) -> None:
        super().__init__(connection, opened, layout)
        self._socket, descriptor = _redeem(daemon, opened["ticket"], wait)
        try:
            self.slots = Slots(descriptor, opened["slots"], opened["slot_stride"])
            # Whatever the caller keeps, the daemon is left with half of its queue.
            self._most_held = opened["slots"] - (self.prefetch + 1) // 2
            self._ask(self.prefetch, wait)
        except BaseException:
            self._socket.close()
            raise
        finally:
            os.close(descriptor)

    def close(self) -> None:
        super().close()
        self._socket.close()

    def _arrays(self, header: Json, wait: Wait) -> Batch:
        slots, slot = self.slots, header["slot"]
        if len(slots.held) >= self._most_held:
            slots.collect()
        self.copied = len(slots.held) >= self._most_held
        if not self.copied:
            return self._layout.arrays(slots.hold(slot), header["rows"])
        batch = self._layout.arrays(slots.view(slot), header["rows"], copy=True)
        slots.free.append(slot)
        return batch

    def _ask(self, count: int, wait: Wait) -> None:
        self.slots.collect()
        free = self.slots.free
        lent = free[-count:]
        if lent:
            del free[-count:]
            self._asked += len(lent)
            self._credit(f'"slots":{lent}', wait)


def _redeem(daemon: Daemon, ticket: str, wait: Wait) -> tuple[socket.socket, int]:
    """Trades a ticket for the descriptor of the slots. The stream lasts while the socket is open."""
    try:
        sock = daemon.local_socket()
    except OSError as error:
        raise LostError(f"its Unix socket does not answer: {error}") from error
    try:
        sock.sendall(ticket.encode() + b"\n", socket.MSG_NOSIGNAL)
        while True:
            try:
                descriptors = socket.recv_fds(sock, 1, 1)[1]
                break
            except BlockingIOError:
                wait.idle()
        if not descriptors:
            raise LostError("it handed over no shared memory; this process may be out of file descriptors")
        return sock, descriptors[0]
    except BaseException as error:
        sock.close()
        if isinstance(error, ConnectionError):
            raise LostError("it closed its Unix socket") from error
        raise
