"""tf.data: parallel maps in any order, prefetching, and cache() after everything that no draw reaches."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from .data import color_table, detections, files, labelled, pairs
from .measure import Contender, Epoch, Trial
from .tasks import ALIASED, MEAN, STD, Task

_slices = tf.data.Dataset.from_tensor_slices


def _map(dataset: Any, function: Callable[..., Any]) -> Any:
    return dataset.map(function, tf.data.AUTOTUNE, deterministic=False)


def _epoch(trial: Trial, samples: Any, load: Callable[..., Any], augment: Callable[..., Any] | None = None) -> Epoch:
    if trial.task.phase == "first":
        samples = _map(samples.shuffle(1024), lambda *sample: augment(*load(*sample)) if augment else load(*sample))
    else:
        samples = _map(samples, load).cache().shuffle(1024)
        samples = _map(samples, augment) if augment else samples
    batches = samples.batch(trial.task.batch, num_parallel_calls=tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
    return lambda: (len(batch[0]) for batch in batches)


def _read(path: Any) -> Any:
    return tf.io.decode_jpeg(tf.io.read_file(path), 3)


def _bytes(image: Any) -> Any:
    return tf.saturate_cast(image + 0.5, tf.uint8)


def _draw_crop(shape: Any) -> tuple[Any, Any]:
    begin, size, _ = tf.image.sample_distorted_bounding_box(
        shape,
        tf.zeros([1, 0, 4]),
        min_object_covered=0,
        area_range=(0.08, 1),
        max_attempts=10,
        use_image_if_no_bounding_boxes=True,
    )
    return begin, size


def _finish_photo(task: Task, antialias: bool, image: Any) -> Any:
    image = tf.image.resize(image, (224, 224), antialias=antialias)
    if task.dtype == "uint8":
        image = tf.image.random_flip_left_right(tf.cast(image, tf.uint8))
    else:
        image = tf.cast(tf.image.random_flip_left_right(image), task.dtype)
    image = tf.transpose(image, (2, 0, 1)) if task.channels_first else image
    if task.dtype == "uint8":
        return image
    mean, std = (255 * np.reshape(values, (3, 1, 1)) for values in (MEAN, STD))
    return (image - mean.astype(task.dtype)) * (1 / std).astype(task.dtype)


def _photos(antialias: bool, trial: Trial) -> Epoch:
    finish = partial(_finish_photo, trial.task, antialias)

    def decode_crop(data: Any, label: Any) -> Any:
        begin, size = _draw_crop(tf.io.extract_jpeg_shape(data))
        return finish(tf.io.decode_and_crop_jpeg(data, tf.concat([begin[:2], size[:2]], 0), 3)), label

    def parse(record: Any) -> Any:
        kinds = {"image/encoded": tf.string, "image/class/label": tf.int64}
        example = tf.io.parse_single_example(record, {k: tf.io.FixedLenFeature([], t) for k, t in kinds.items()})
        return decode_crop(*(example[name] for name in kinds))

    def read_limited(path: Any, label: Any) -> Any:
        image = _read(path)
        if tf.reduce_max(tf.shape(image)) > 500:
            image = _bytes(tf.image.resize(image, (500, 500), preserve_aspect_ratio=True, antialias=antialias))
        return image, label

    def crop(image: Any, label: Any) -> Any:
        return finish(tf.ensure_shape(tf.slice(image, *_draw_crop(tf.shape(image))), (None, None, 3))), label

    if trial.task.data == "records":
        shards = [str(path) for path in files(trial.folder, "*")]
        return _epoch(trial, tf.data.TFRecordDataset(shards, num_parallel_reads=tf.data.AUTOTUNE), parse)
    samples = _slices(labelled(trial.folder))
    if trial.task.phase == "first":
        return _epoch(trial, samples, lambda path, label: decode_crop(tf.io.read_file(path), label))
    return _epoch(trial, samples, read_limited, crop)


def _camvid(trial: Trial) -> Epoch:
    table = tf.constant(color_table(trial.folder))

    def load(paths: Any) -> Any:
        image, colors = (tf.io.decode_png(tf.io.read_file(paths[i]), 3 + i) for i in range(2))
        return image, tf.gather(table, tf.bitwise.bitwise_and(tf.bitcast(colors, tf.int32), 0xFFFFFF))

    return _epoch(trial, _slices(pairs(trial.folder)), load, lambda x, mask: (tf.cast(x, tf.float32) / 255, mask))


def _clips(trial: Trial) -> Epoch:
    folders, labels = labelled(trial.folder)
    paths = tf.ragged.constant([[str(path) for path in files(Path(folder), "*")] for folder in folders])
    first = trial.task.phase == "first"

    def load(frames: Any, label: Any) -> Any:
        frames = tf.image.random_crop(frames, [16]) if first else frames
        return tf.map_fn(_read, frames, fn_output_signature=tf.uint8), label

    def crop(frames: Any, label: Any) -> Any:
        clip = tf.image.random_crop(frames, (16, 224, 224, 3))
        return tf.cond(tf.random.uniform([]) < 0.5, lambda: tf.reverse(clip, [2]), lambda: clip), label

    return _epoch(trial, _slices((paths, labels)), load, crop)


def _depth(trial: Trial) -> Epoch:
    def load(paths: Any) -> Any:
        image = tf.image.resize(_read(paths[0]), (256, 256), "lanczos3", antialias=True)
        depth = tf.io.decode_png(tf.io.read_file(paths[1]), 1, tf.uint16)
        return _bytes(image), tf.image.resize(depth, (256, 256), antialias=True)

    return _epoch(trial, _slices(pairs(trial.folder)), load)


def _coco(trial: Trial) -> Epoch:
    def load(path: Any, rows: Any) -> Any:
        image = _read(path)
        scale = 640 / tf.cast(tf.reduce_max(tf.shape(image)), tf.float32)
        image = _bytes(tf.image.resize(image, (640, 640), preserve_aspect_ratio=True, antialias=True))
        return tf.image.pad_to_bounding_box(image, 0, 0, 640, 640), rows[:, :4] * scale, rows[:, 4]

    def flip(image: Any, boxes: Any, classes: Any) -> Any:
        if tf.random.uniform([]) < 0.5:
            image, boxes = (
                tf.reverse(image, [1]),
                tf.gather(boxes * (-1, 1, -1, 1) + (640, 0, 640, 0), (2, 1, 0, 3), axis=1),
            )
        return image, boxes, classes

    return _epoch(trial, _slices(detections(trial.folder)), load, flip)


def _tiny(trial: Trial) -> Epoch:
    def load(path: Any, label: Any) -> Any:
        return tf.image.pad_to_bounding_box(tf.io.decode_png(tf.io.read_file(path), 3), 4, 4, 40, 40), label

    def crop(image: Any, label: Any) -> Any:
        return tf.image.random_flip_left_right(tf.image.random_crop(image, (32, 32, 3))), label

    return _epoch(trial, _slices(labelled(trial.folder)), load, crop)


def contenders(task: Task) -> Iterator[tuple[str, Contender]]:
    name = "tf.data" if task.phase == "first" else "tf.data, cache()"
    others = {"camvid": _camvid, "frames": _clips, "depth": _depth, "coco": _coco, "tiny": _tiny}
    if task.work == "crop" and task.data != "tars":
        yield name + ALIASED, partial(_photos, False)
        if task.name in ("crop", "crop-first", "records-first"):  # Elsewhere it is only a slower form of the other.
            yield name, partial(_photos, True)
    elif task.data in others:
        yield name, others[task.data]
