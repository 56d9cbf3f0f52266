"""Hands numpy batches to a framework. Each framework holds a reference to the arrays for as long as it reads them."""

import importlib
from typing import Any

import numpy as np

from ._layout import Array, Batch
from ._slots import Slots
from .errors import DataError, SpecError


class Sink:
    """Delivers numpy arrays as they are. Subclasses convert them."""

    ahead = False  # Whether batches are to be staged before they are asked for.

    def deliver(self, batch: Batch) -> Batch:
        return batch

    def stage(self, batch: Batch) -> None:
        """Starts work on a batch that will be delivered next."""

    def make_room(self) -> None:
        """Lets go of the batches that it has finished reading."""

    def attach(self, slots: Slots) -> None:
        """Prepares for batches in a new stream's memory."""

    def detach(self) -> None:
        """Finishes with a stream's memory."""


class _Converter(Sink):
    def deliver(self, batch: Batch) -> Batch:
        return {name: value if isinstance(value, list) else self.convert(name, value) for name, value in batch.items()}

    def convert(self, name: str, array: Array) -> Any:
        raise NotImplementedError


class TorchSink(_Converter):
    """Wraps arrays as tensors, without a copy unless they go to a device."""

    def __init__(self, device: Any = None) -> None:
        torch = require("torch")
        self._wrap, self._bfloat16, self._device = torch.from_numpy, torch.bfloat16, device

    def convert(self, name: str, array: Array) -> Any:
        bfloat16 = array.dtype.kind == "V"  # In either of its forms.
        tensor = self._wrap(array.view(np.int16)).view(self._bfloat16) if bfloat16 else self._wrap(array)
        return tensor if self._device is None else tensor.to(self._device)


class _JaxSink(_Converter):
    def __init__(self, device: Any) -> None:
        self._jax = require("jax")
        if isinstance(device, str):
            platform, _, number = device.partition(":")
            device = self._jax.local_devices(backend=platform)[int(number or 0)]
        self._device = device

    def convert(self, name: str, array: Array) -> Any:
        if array.dtype.kind in "iu" and array.itemsize == 8 and not self._jax.config.jax_enable_x64:
            narrow = array.astype(array.dtype.kind + "4")
            if (narrow != array).any():
                raise DataError(f"{name} has values that JAX would cut to 32 bits; set jax_enable_x64, or leave it out")
            array = narrow
        return self._jax.device_put(array, self._device)


class _TensorFlowSink(_Converter):
    def __init__(self, device: Any) -> None:
        self._tf, self._device = require("tensorflow"), device

    def convert(self, name: str, array: Array) -> Any:
        tensor = self._tf.convert_to_tensor(array)
        if self._device is None:
            return tensor
        with self._tf.device(self._device):
            return self._tf.identity(tensor)


def require(package: str) -> Any:
    """Imports a framework, which this package does not depend on."""
    try:
        return importlib.import_module(package)
    except ModuleNotFoundError as error:
        raise SpecError(f"this loader needs {package}, which cannot be imported ({error}); install it") from error


def make_sink(framework: str, device: Any) -> Sink:
    if framework == "numpy":
        return Sink()
    if framework == "tensorflow":
        return _TensorFlowSink(device)
    try:
        if framework == "jax":
            return _JaxSink(device)
        target = require("torch").device("cpu" if device is None else device)
    except (RuntimeError, TypeError, ValueError, IndexError) as error:
        raise SpecError(f"{framework} has no device {device!r}: {error}") from error
    if target.type == "cuda":
        from ._cuda import CudaSink

        return CudaSink(target)
    return TorchSink(None if target.type == "cpu" else target)
