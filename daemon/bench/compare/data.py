"""The data sets, made by copying a few real files until they are far larger than any CPU cache."""

import csv
import io
import itertools
import json
import shutil
import subprocess
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

LAYOUT = """a folder with imagenet/CLASS/*.JPEG, camvid/{train,train_labels,class_dict.csv},
coco/{images,instances.json}, depth/*.{color.jpg,depth.png} and video/CLASS/*"""


def files(folder: Path, pattern: str) -> list[Path]:
    return sorted(folder.glob(pattern))


def _cycle(folder: Path, pattern: str, count: int) -> Iterator[tuple[int, Path]]:
    originals = files(folder, pattern)
    if not originals:
        raise SystemExit(f"there is no {folder / pattern}; --data must be {LAYOUT}")
    return zip(range(count), itertools.cycle(originals), strict=False)


def _place(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _photos(source: Path, to: Path) -> None:
    for i, path in _cycle(source / "imagenet", "*/*", 8192):
        shutil.copyfile(path, _place(to / path.parent.name / f"{i}.jpg"))


def _tiny(source: Path, to: Path) -> None:
    encoded: dict[Path, bytes] = {}
    for i, path in _cycle(source / "imagenet", "*/*", 51200):
        if path not in encoded:
            Image.open(path).convert("RGB").resize((32, 32)).save(buffer := io.BytesIO(), "png", icc_profile=None)
            encoded[path] = buffer.getvalue()
        _place(to / str(i % 10) / f"{i}.png").write_bytes(encoded[path])


def _tars(source: Path, to: Path) -> None:
    for i, path in _cycle(source / "imagenet", "*/*", 8192):
        if i % 1024 == 0:
            tar = tarfile.TarFile(_place(to / f"{i // 1024}.tar"), "w", format=tarfile.GNU_FORMAT)
        for extension, content in ("jpg", path.read_bytes()), ("cls", b"%d" % (i % 100)):
            member = tarfile.TarInfo(f"{i}.{extension}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
        if i % 1024 == 1023:
            tar.close()


def _records(source: Path, to: Path) -> None:
    import tensorflow as tf

    for i, path in _cycle(source / "imagenet", "*/*", 8192):
        if i % 1024 == 0:
            writer = tf.io.TFRecordWriter(str(_place(to / f"{i // 1024}.tfrecord")))
        example = tf.train.Example()
        example.features.feature["image/encoded"].bytes_list.value.append(path.read_bytes())
        example.features.feature["image/class/label"].int64_list.value.append(i % 100)
        writer.write(example.SerializeToString())
        if i % 1024 == 1023:
            writer.close()


def _camvid(source: Path, to: Path) -> None:
    for i, path in _cycle(source / "camvid/train", "*.png", 368):
        shutil.copyfile(path, _place(to / f"train/{i}.png"))
        shutil.copyfile(source / f"camvid/train_labels/{path.stem}_L.png", _place(to / f"train_labels/{i}_L.png"))
    shutil.copyfile(source / "camvid/class_dict.csv", to / "class_dict.csv")


def _depth(source: Path, to: Path) -> None:
    for i, path in _cycle(source / "depth", "*.color.jpg", 1024):
        shutil.copyfile(path, _place(to / f"{i}.jpg"))
        shutil.copyfile(str(path).replace("color.jpg", "depth.png"), to / f"{i}.png")


def _coco(source: Path, to: Path) -> None:
    original = json.loads((source / "coco/instances.json").read_text())
    images, annotations = [], list[dict[str, Any]]()
    for i, image in zip(range(2048), itertools.cycle(original["images"]), strict=False):
        shutil.copyfile(source / "coco/images" / image["file_name"], _place(to / f"images/{i}.jpg"))
        images.append(image | {"id": i, "file_name": f"{i}.jpg"})
        for found in original["annotations"]:
            if found["image_id"] == image["id"]:
                annotations.append(found | {"id": len(annotations), "image_id": i})
    (to / "instances.json").write_text(json.dumps(original | {"images": images, "annotations": annotations}))


def _videos(source: Path, to: Path) -> None:
    for i, path in _cycle(source / "video", "*/*", 48):
        shutil.copyfile(path, _place(to / path.parent.name / f"{i}{path.suffix}"))


def _frames(source: Path, to: Path) -> None:
    """Folders of 48 JPEG frames at 340x256, which is how Kinetics is usually stored."""
    made: dict[Path, Path] = {}
    for i, path in _cycle(source / "video", "*/*", 256):
        folder = to / path.parent.name / str(i)
        if path in made:
            shutil.copytree(made[path], folder)
            continue
        made[path] = folder
        options = ["-v", "error", "-frames:v", "48", "-vf", "scale=340:256", "-q:v", "2"]
        subprocess.run(["ffmpeg", "-i", path, *options, _place(folder / "%03d.jpg")], check=True)


_MAKERS: dict[str, Callable[[Path, Path], None]] = {
    maker.__name__[1:]: maker for maker in (_photos, _tiny, _tars, _records, _camvid, _depth, _coco, _videos, _frames)
}


@dataclass(frozen=True)
class Data:
    source: Path
    work: Path

    def folder(self, name: str) -> Path:
        """Returns a data set, which is made at first use and kept for later runs."""
        done, partial = self.work / name, self.work / f"{name}.partial"
        if not done.exists():
            shutil.rmtree(partial, ignore_errors=True)
            _MAKERS[name](self.source, partial)
            partial.rename(done)
        return done


def labelled(folder: Path) -> tuple[list[str], list[int]]:
    """Lists the entries of class folders, with their class numbers."""
    paths = files(folder, "*/*")
    classes = {name: i for i, name in enumerate(sorted({path.parent.name for path in paths}))}
    return [str(path) for path in paths], [classes[path.parent.name] for path in paths]


def pairs(folder: Path) -> list[tuple[str, str]]:
    """Lists the images of the CamVid or the depth set, each with its companion."""
    if (folder / "train").exists():
        return [(str(p), f"{folder}/train_labels/{p.stem}_L.png") for p in files(folder, "train/*.png")]
    return [(str(p), str(p.with_suffix(".png"))) for p in files(folder, "*.jpg")]


def color_table(folder: Path) -> Any:
    """Returns CamVid's class for each colour, indexed by r + 256 g + 65536 b."""
    table = np.full(1 << 24, 255, np.uint8)
    with (folder / "class_dict.csv").open() as text:
        for number, row in enumerate(csv.DictReader(text)):
            table[int(row["r"]) | int(row["g"]) << 8 | int(row["b"]) << 16] = number
    return table


def detections(folder: Path) -> tuple[list[str], Any]:
    """Lists the COCO set's images, and for each 100 rows of x1 y1 x2 y2 and class."""
    coco = json.loads((folder / "instances.json").read_text())
    boxes, counts = np.zeros((len(coco["images"]), 100, 5), np.float32), [0] * len(coco["images"])
    for found in coco["annotations"]:
        i, (x, y, w, h) = found["image_id"], found["bbox"]
        boxes[i, counts[i]] = x, y, x + w, y + h, found["category_id"]
        counts[i] += 1
    return [str(folder / "images" / image["file_name"]) for image in coco["images"]], boxes
