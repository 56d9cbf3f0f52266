"""Turns a slot's bytes into a batch's arrays."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Batch = dict[str, Any]

_SMALL = 1 << 16


def dtype_of(name: str) -> np.dtype[Any]:
    """Returns numpy's type for a field. Without ml_dtypes, bfloat16 is a record, which no one mistakes for integers."""
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        return np.dtype([("bfloat16", "<u2")])
    bfloat16: type[np.generic] = ml_dtypes.bfloat16
    return np.dtype(bfloat16)


class Layout:
    """Where each field lies in a slot.

    Small fields are copied out unless `in_place` is set, so that collecting labels or indices holds on to no images.
    """

    def __init__(self, info: dict[str, Any], *, in_place: bool) -> None:
        self.slot_bytes: int = info["slot_bytes"]
        self._rows: int = info["batch_size"]
        arrays = [(f, dtype_of(f["dtype"])) for f in info["fields"] if f["dtype"] != "text"]
        shapes = [(self._rows, *(f["shape"] or ())) for f, _ in arrays]
        sizes = [math.prod(shape) * dtype.itemsize for shape, (_, dtype) in zip(shapes, arrays, strict=True)]
        largest = max(sizes)
        self._fields = [
            (f["name"], shape, dtype, f["offset"], not in_place and size <= _SMALL and size < largest)
            for (f, dtype), shape, size in zip(arrays, shapes, sizes, strict=True)
        ]

    def arrays(self, slot: Array, rows: int, *, copy: bool = False) -> Batch:
        """Returns the first rows of each field. Those that are not copies keep `slot` alive."""
        batch = {}
        for name, shape, dtype, offset, small in self._fields:
            array: Array = np.ndarray(shape, dtype, slot, offset)
            if rows != self._rows:
                array = array[:rows]
            batch[name] = array.copy() if copy or small else array
        return batch
