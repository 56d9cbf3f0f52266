"""A loader as a tf.data.Dataset."""

import difflib
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ._frameworks import require
from ._layout import Batch
from .errors import Error, SpecError

Selection = str | Sequence[str] | Mapping[str, str]


def make_dataset(
    epoch: Callable[[], Iterator[Batch]],
    info: dict[str, Any],
    steps: int | None,
    x: Selection | None,
    y: Selection | None,
) -> Any:
    """Wraps a function that yields one epoch of numpy batches. `steps` is None if the first is only part of one."""
    tf = require("tensorflow")
    rows = info["batch_size"] if steps and not info["short_last"] else None
    specs = {
        f["name"]: tf.TensorSpec((rows, *(f["shape"] or ())), "string" if f["dtype"] == "text" else f["dtype"])
        for f in info["fields"]
    }
    if x is None and y is not None:
        raise SpecError("tf_dataset was given `y` without `x`; name the model's input too")
    chosen = [_pick(selection, {name: name for name in specs}) for selection in (x, y) if selection is not None]
    used = [*tf.nest.flatten(chosen), "valid"] if chosen else list(specs)
    lock = threading.Lock()  # An abandoned iterator's thread may still be reading when the next one starts.
    passes = itertools.count()

    def generate() -> Iterator[Batch]:
        if steps is None and next(passes):  # Keras would cut every later epoch to the length of the first pass.
            raise Error("this dataset was made in mid-epoch and held the rest of it; call tf_dataset again for more")
        with lock:
            batches = epoch()
        while True:
            with lock:
                batch = next(batches, None)
            if batch is None:
                return
            yield {name: batch[name] for name in used}

    def arrange(batch: Batch) -> Any:
        if y is None:
            return batch if x is None else _pick(x, batch)
        assert x is not None
        return _pick(x, batch), _pick(y, batch), tf.nest.map_structure(lambda name: weights(batch, name), chosen[1])

    def weights(batch: Batch, name: str) -> Any:
        # Keras broadcasts from the right, so the weights must have the shape of the losses: one for each pixel or box.
        target = batch[name]
        rank = target.shape.rank
        axes = 1 if rank <= 2 else {"mask": rank, "image": rank - 1, "boxes": 2}.get(name, 3)
        column = tf.reshape(tf.cast(batch["valid"], tf.float32), [-1] + [1] * (axes - 1))
        return tf.ensure_shape(tf.broadcast_to(column, tf.shape(target)[:axes]), target.shape[:axes])

    dataset = tf.data.Dataset.from_generator(generate, output_signature={name: specs[name] for name in used})
    dataset = dataset.map(arrange)
    if steps:
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(steps))
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return dataset.with_options(options)


def _pick(selection: Selection, fields: Mapping[str, Any]) -> Any:
    if isinstance(selection, Mapping):
        return {key: _pick(name, fields) for key, name in selection.items()}
    if not isinstance(selection, str):
        return tuple(_pick(name, fields) for name in selection)
    if selection not in fields:
        nearest = difflib.get_close_matches(selection, fields, 1, 0)[0]
        raise SpecError(f"there is no field {selection!r} among {', '.join(fields)}; did you mean {nearest!r}?")
    return fields[selection]
