"""Writes expected.jsonl: what TensorFlow makes of seeded noise, for tensorflow_test.go. It needs only TensorFlow."""

import base64
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

Case = dict[str, Any]
SEEDS = {"image": 1, "mask": 2, "depth": 3, "matte": 4}


def noise(kind: str, *shape: int) -> Any:
    """The planes that harness_test.go makes, of shape (T, H, W, C)."""
    state, levels = SEEDS[kind], np.empty((*shape, 3 if kind == "image" else 1), np.uint8)
    for i in range(levels.size):
        state = (state * 1664525 + 1013904223) % 2**32
        levels.flat[i] = state >> 24
    return levels if kind in ("image", "mask") else levels.astype(np.float32) / np.float32(255)


def pixels(ops: str, kind: str, given: Any, want: Any, tolerance: float = 0) -> Case:
    want = np.asarray(want)
    data = base64.b64encode(want.tobytes()).decode()
    return {
        "ops": ops,
        "kind": kind,
        "given": given.shape[:3],
        "shape": want.shape[:3],
        "within": tolerance,
        "bytes": data,
    }


def resize(given: Any, size: tuple[int, int], method: str = "bilinear", antialias: bool = True) -> Any:
    result = tf.image.resize(given, size, method, antialias=antialias)
    return tf.saturate_cast(tf.round(result), tf.uint8) if given.dtype == np.uint8 else result


def resizes() -> Iterator[Case]:
    for (h, w), size in [((23, 31), (9, 11)), ((5, 7), (11, 13)), ((31, 7), (7, 15)), ((301, 403), (5, 7))]:
        image, depth = noise("image", 1, h, w), noise("depth", 1, h, w)
        text = f"resize size=[{size[0]},{size[1]}]"
        for method, antialias in itertools.product(["bilinear", "bicubic", "lanczos3"], [True, False]):
            ops = f"{text} filter={method} antialias={json.dumps(antialias)}"
            yield pixels(ops, "image", image, resize(image, size, method, antialias), 1)
        yield pixels(f"{text} filter=nearest", "image", image, resize(image, size, "nearest"))
        yield pixels(f"{text} filter=lanczos3", "depth", depth, resize(depth, size), 1e-4)
    for (h, w), size in [((19, 30), (7, 11)), ((29, 13), (15, 7))]:
        clip = noise("image", 2, h, w)
        yield pixels("resize_smallest size=7 antialias=false", "image", clip, resize(clip, size, antialias=False), 1)


def three_crop(clip: Any, h: int, w: int) -> Any:
    axis = 1 if clip.shape[1] >= clip.shape[2] else 2
    side, crop = clip.shape[axis], (h, w)[axis - 1]
    starts = (0, int(tf.round(side / 2 - crop // 2)), side - crop)
    return tf.concat([tf.roll(clip, -start, axis)[:, :h, :w] for start in starts], 0)


def crops() -> Iterator[Case]:
    for (h, w), (down, across) in itertools.product([(6, 9), (7, 6), (8, 8)], [(3, 4), (4, 3), (9, 4), (11, 12)]):
        clip, size = noise("image", 2, h, w), f"size=[{down},{across}]"
        yield pixels(f"center_crop {size}", "image", clip, tf.image.resize_with_crop_or_pad(clip, down, across))
        if down < h:
            yield pixels(f"three_crop {size}", "image", clip, three_crop(clip, down, across))
    image = noise("image", 1, 9, 12)
    yield pixels("random_flip p=1", "image", image, tf.image.flip_left_right(image))
    yield pixels("random_flip p=1 axis=vertical", "image", image, tf.image.flip_up_down(image))
    for side, stride, rate, padding in itertools.product([3, 4], [3, 5], [1, 2], ["valid", "same"]):
        window, strides, rates = ([1, n, n, 1] for n in (side, stride, rate))
        tiles = tf.reshape(
            tf.image.extract_patches(image, window, strides, rates, padding.upper()), (-1, side, side, 3)
        )
        yield pixels(f"tile size={side} stride={stride} dilation={rate} padding={padding}", "image", image, tiles)


def values() -> Iterator[Case]:
    image, matte = noise("image", 1, 8, 8), noise("matte", 1, 8, 8)
    unit = tf.cast(image, tf.float32) / 255
    yield pixels("normalize", "image", image, unit, 1e-6)
    yield pixels("normalize zero_center=true", "image", image, 2 * unit - 1, 1e-6)
    standard = (unit - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    yield pixels("normalize mean=[0.485,0.456,0.406] std=[0.229,0.224,0.225]", "image", image, standard, 1e-5)
    for dtype in ("float16", "bfloat16"):
        yield pixels(f"normalize dtype={dtype}", "image", image, tf.cast(unit, dtype))
    for threshold in (0.5, float(matte.flat[0])):
        yield pixels(
            f"binarize threshold={threshold}", "matte", matte, tf.cast(tf.greater(matte, threshold), "float32")
        )
    photo = noise("image", 1, 13, 18)
    again = tf.io.decode_jpeg(tf.io.encode_jpeg(photo[0], quality=95), dct_method="INTEGER_ACCURATE")
    yield pixels("reencode", "image", photo, again[None])


def spread(stop: int, count: int) -> Any:
    return tf.cast(tf.linspace(0.0, float(stop), count), tf.int32).numpy()


def frames() -> Iterator[Case]:
    # At 62 and 194 frames, float32 and exact arithmetic disagree.
    for length in (1, 3, 16, 31, 62, 122, 194):
        run, slack = 2 * np.arange(4), max(length - 8, 0)
        chosen = {"sample_sequence steps=4 stride=2": (slack // 2 + run) % length}
        for count in (1, 7, 14, 22):
            starts = spread(slack, count)[:, None]
            chosen[f"sample_linspace windows={count} steps=4 stride=2"] = (starts + run) % length
            chosen[f"sample_segments frames={count}"] = spread(length, count + 1)[:-1] + length // count // 2
        for ops, want in chosen.items():
            yield {"ops": ops, "given": (length, 1, 1), "frames": want.ravel().tolist()}


def boxes() -> Iterator[Case]:
    corners = tf.constant([[1, 2, 5, 6], [0, 0, 9, 9], [3, 3, 4, 8]], tf.float32)
    for size in (2, 3, 5):
        want = tf.pad(corners, [[0, size], [0, 0]], constant_values=-1)[:size]
        listed = {"corners": corners.numpy().ravel().tolist(), "boxes": want.numpy().ravel().tolist()}
        yield {"ops": f"pad_boxes size={size}", "given": (1, 9, 9), **listed}


def distributions() -> Iterator[Case]:
    """The mean and deviation of a random crop's top, left, height and width."""
    tf.random.set_seed(1)
    for (h, w), area, aspect in [((40, 60), [0.3, 1], [0.5, 2]), ((60, 20), [0.05, 0.4], [0.75, 1.33])]:

        def draw(_: Any, h: int = h, w: int = w, area: Any = area, aspect: Any = aspect) -> Any:
            begin, size, _ = tf.image.sample_distorted_bounding_box(
                (h, w, 3), [[[0, 0, 1, 1]]], 1, 0.1, np.multiply(aspect, 1.5).tolist(), area
            )
            return tf.concat([begin[:2], size[:2]], 0)

        drawn = tf.function(tf.map_fn)(draw, tf.range(20000), parallel_iterations=1).numpy()
        ops = f"random_resized_crop size=[8,12] method=tensorflow area={area} aspect={aspect}".replace(", ", ",")
        yield {
            "ops": ops,
            "given": (1, h, w),
            "mean": drawn.mean(0).round(2).tolist(),
            "std": drawn.std(0).round(2).tolist(),
        }


def lengths() -> Iterator[Case]:
    """The lengths that real convolutions give, as [input, window, stride, dilation, output, transposed output]."""
    for padding in ("valid", "same"):
        rows = []
        for n, window, (stride, rate) in itertools.product([7, 12], [1, 2, 3], [(1, 1), (2, 1), (4, 1), (1, 3)]):
            line = tf.zeros((1, n, 1))
            forward = tf.keras.layers.Conv1D(1, window, stride, padding, dilation_rate=rate)(line)
            backward = tf.keras.layers.Conv1DTranspose(1, window, stride, padding)(line)
            rows.append([n, window, stride, rate, forward.shape[1], backward.shape[1]])
        yield {"padding": padding, "lengths": rows}


if __name__ == "__main__":
    cases = itertools.chain(resizes(), crops(), values(), frames(), boxes(), distributions(), lengths())
    lines = [json.dumps(case, separators=(",", ":")) + "\n" for case in cases]
    Path(__file__).with_name("expected.jsonl").write_text("".join(lines))
