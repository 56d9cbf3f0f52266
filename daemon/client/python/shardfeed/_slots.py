"""A stream's shared memory, and which of its slots the caller still refers to."""

import ctypes
import mmap
import os
import weakref
from typing import Any

import numpy as np

from ._layout import Array
from .errors import DaemonError

# Python's mmap would keep a descriptor open for as long as any batch lives.
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]

_BYTE = np.dtype(np.uint8)
_all: "weakref.WeakSet[Slots]" = weakref.WeakSet()


def _before_fork() -> None:
    for slots in list(_all):
        slots.collect()
        slots.inherited |= bool(slots.held)


os.register_at_fork(before=_before_fork)


class Slots:
    """The slots of one stream. The mapping lasts until this object and every array made from it have gone."""

    def __init__(self, descriptor: int, count: int, stride: int) -> None:
        self.size, self._stride, self._count = count * stride, stride, count
        protection = mmap.PROT_READ | mmap.PROT_WRITE
        self.address: int = _libc.mmap(None, self.size, protection, mmap.MAP_SHARED, descriptor, 0)
        if self.address == -1:
            cause = os.strerror(ctypes.get_errno())
            raise DaemonError(f"cannot map {self.size:,} bytes of batches: {cause}; lower `prefetch` or `batch_size`")
        self._memory: Any = (ctypes.c_char * self.size).from_address(self.address)
        weakref.finalize(self._memory, _libc.munmap, self.address, self.size).atexit = False
        self.free = list(reversed(range(count)))
        self.held: dict[int, weakref.ref[Array]] = {}
        self.inherited = False  # A forked child may refer to a slot that looks free from here.
        _all.add(self)

    def view(self, slot: int) -> Array:
        return np.ndarray(self._stride, _BYTE, self._memory, slot * self._stride)

    def hold(self, slot: int) -> Array:
        """Returns a slot's bytes. Every view of them has this array as its base, so its end frees the slot."""
        array = self.view(slot)
        self.held[slot] = weakref.ref(array)
        return array

    def collect(self) -> None:
        """Frees the slots that nothing refers to any more."""
        if not self.inherited:
            for slot, reference in tuple(self.held.items()):
                if reference() is None and self.held.pop(slot, None) is not None:
                    self.free.append(slot)

    def shrink(self) -> None:
        """Gives back the memory of all other slots, so that a batch kept from an ended stream costs only itself."""
        self.collect()
        if self.held and self._stride % mmap.PAGESIZE == 0:
            for slot in set(range(self._count)) - set(self.held):
                _libc.madvise(self.address + slot * self._stride, self._stride, mmap.MADV_REMOVE)
