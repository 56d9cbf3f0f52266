"""Copies batches to a CUDA device from pinned slots, on a side stream, one batch ahead of the training loop."""

import contextlib
import warnings
from collections import deque
from typing import Any

from ._frameworks import Sink, TorchSink, require
from ._layout import Batch
from ._slots import Slots
from .errors import SpecError

_PORTABLE = 1  # cudaHostRegisterPortable
_MOST_IN_FLIGHT = 2


class CudaSink(Sink):
    """Keeps each batch's arrays, and with them its slot, until the event behind its copy has passed."""

    ahead = True

    def __init__(self, device: Any) -> None:
        self._torch = torch = require("torch")
        if (device.index or 0) >= torch.cuda.device_count():
            raise SpecError(f"device is {device}, but torch sees {torch.cuda.device_count()} CUDA devices")
        self._device = torch.device("cuda", torch.cuda.current_device() if device.index is None else device.index)
        self._side = torch.cuda.Stream(self._device)
        self._host = TorchSink()
        self._in_flight: deque[tuple[Any, Batch]] = deque()
        self._staged: tuple[Batch, Batch, Any] | None = None
        self._pinned: Slots | None = None

    def attach(self, slots: Slots) -> None:
        cuda = self._torch.cuda
        with cuda.device(self._device):
            status = cuda.cudart().cudaHostRegister(slots.address, slots.size, _PORTABLE)
            if int(status) == 0:
                self._pinned = slots
                return
            with contextlib.suppress(RuntimeError):  # CUDA keeps the failure for the next kernel to report.
                self._torch.zeros(1, device=self._device).add_(1)
        cause = cuda.cudart().cudaGetErrorString(status)
        warnings.warn(f"cannot pin {slots.size:,} bytes ({cause}), so copies to the GPU will block", stacklevel=1)

    def detach(self) -> None:
        self._side.synchronize()
        self._in_flight.clear()
        pinned, self._pinned, self._staged = self._pinned, None, None
        if pinned:
            with self._torch.cuda.device(self._device):
                self._torch.cuda.cudart().cudaHostUnregister(pinned.address)

    def make_room(self) -> None:
        while self._in_flight and (len(self._in_flight) >= _MOST_IN_FLIGHT or self._in_flight[0][0].query()):
            self._in_flight[0][0].synchronize()
            self._in_flight.popleft()

    def stage(self, batch: Batch) -> None:
        self._staged = (batch, *self._copy(batch))

    def deliver(self, batch: Batch) -> Batch:
        if self._staged and self._staged[0] is batch:
            _, tensors, copied = self._staged
            self._staged = None
        else:
            tensors, copied = self._copy(batch)
        stream = self._torch.cuda.current_stream(self._device)
        stream.wait_event(copied)
        for tensor in tensors.values():
            if not isinstance(tensor, list):
                tensor.record_stream(stream)  # Or the side stream could reuse the memory while a kernel reads it.
        return tensors

    def _copy(self, batch: Batch) -> tuple[Batch, Any]:
        copied = self._torch.cuda.Event()
        self._in_flight.append((copied, batch))
        with self._torch.cuda.stream(self._side):
            try:
                tensors = {
                    name: value if isinstance(value, list) else value.to(self._device, non_blocking=True)
                    for name, value in self._host.deliver(batch).items()
                }
            finally:
                copied.record(self._side)
        return tensors, copied
