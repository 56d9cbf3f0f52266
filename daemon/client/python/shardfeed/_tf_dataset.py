"""A loader as a tf.data.Dataset."""

import difflib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ._frameworks import require
from ._layout import Batch
from .errors import SpecError

Selection = str | Sequence[str] | Mapping[str, str]


def make_dataset(
    epoch: Callable[[], Iterator[Batch]],
    info: dict[str, Any],
    steps: int | None,
    x: Selection | None,
    y: Selection | None,
) -> Any:
    """Wraps a function that yields one epoch of numpy batches. `steps` is None if epochs differ in length."""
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

    def generate() -> Iterator[Batch]:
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
        targets = _pick(y, batch)
        return _pick(x, batch), targets, tf.nest.map_structure(lambda target: weights(batch["valid"], target), targets)

    def weights(valid: Any, target: Any) -> Any:
        # Keras broadcasts from the right, so the weights of a mask's rows must have the mask's shape.
        shape = tf.shape(target)[: min(target.shape.rank, 3)] if target.shape.rank > 2 else tf.shape(valid)
        column = tf.reshape(tf.cast(valid, tf.float32), [-1] + [1] * (shape.shape[0] - 1))
        return tf.ensure_shape(tf.broadcast_to(column, shape), target.shape[: shape.shape[0]])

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
