"""Shardfeed, through its Python client and with default settings."""

import json
import multiprocessing
import os
import subprocess
from collections.abc import Iterator, Sequence
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import shardfeed

from .measure import Contender, Epoch, Trial
from .tasks import MEAN, OURS, STD, Task

_LIMIT = [{"limit_size": 500}]
_CROP: list[Any] = [{"random_resized_crop": 224}, "random_flip"]
_OPS: dict[str, list[Any]] = {
    "crop": [*_LIMIT, *_CROP],
    "reencode": [*_LIMIT, {"reencode": 90}, *_CROP],
    "evaluate": [{"resize_smallest": 256}, {"center_crop": 224}],
    "classify": [*_LIMIT, *_CROP, "trivial_augment", {"random_erase": {"p": 0.1}}],
    "simclr": [*_LIMIT],
    "camvid": [],
    "clips": [
        {"resize_smallest": 256},
        {"sample_sequence": {"steps": 16, "random": True}},
        {"random_crop": 224},
        "random_flip",
    ],
    "depth": [{"resize": {"size": [256, 256], "filter": "lanczos3"}}],
    "coco": [{"letterbox": 640}, "random_flip", {"pad_boxes": 100}],
    "tiny": [{"center_crop": 40}, {"random_crop": 32}, "random_flip"],
}
_SIMCLR_VIEW = [
    *_CROP,
    {"color_jitter": {"brightness": 0.8, "contrast": 0.8, "saturation": 0.8, "hue": 0.2, "p": 0.8}},
    {"grayscale": {"p": 0.2}},
    {"gaussian_blur": {"kernel_size": 23, "p": 0.5}},
]


def spec_of(task: Task, folder: str) -> dict[str, Any]:
    sources: dict[str, dict[str, Any]] = {
        "tars": {"type": "webdataset"},
        "records": {"type": "tfrecord"},
        "camvid": {"type": "camvid", "split": "train"},
        "frames": {"type": "video"},
        "videos": {"type": "video"},
        "depth": {"type": "files", "fields": {"image": "{id}.jpg", "depth": "{id}.png"}},
        "coco": {"type": "coco", "path": f"{folder}/images", "annotations": f"{folder}/instances.json"},
    }
    scale = {} if task.work == "camvid" else {"mean": MEAN, "std": STD}
    last = [] if task.dtype == "uint8" else [{"normalize": {"dtype": task.dtype, **scale}}]
    varied = [*_LIMIT, {"random_resized_crop": task.size}, "random_flip"]
    spec = {
        "source": {"type": "folder", "path": folder} | sources.get(task.data, {}),
        "ops": _OPS.get(task.work, varied) + last,
        "channels": task.channels,
        "batch_size": task.batch,
        "shuffle": task.work != "evaluate",
        "layout": "channels_first" if task.channels_first else "channels_last",
    }
    if task.work == "simclr":
        spec |= {"ops": _OPS[task.work], "views": {"views": {"count": 2, "ops": _SIMCLR_VIEW + last}}}
    return spec


def command(trial: Trial, *words: str, through: Sequence[str] = (), **variables: Any) -> str:
    line = [*through, "shardfeed", *words, "--home", str(trial.scratch)]
    return subprocess.run(line, env=os.environ | variables, check=True, capture_output=True, text=True).stdout


def start(trial: Trial, spec: dict[str, Any], **variables: Any) -> None:
    """Starts a daemon with an empty cache, and fills that if the task is a warm one."""
    command(trial, "start", **variables)
    trial.cleanup.callback(command, trial, "stop")
    if trial.task.phase == "warm":
        (file := trial.scratch / "spec.json").write_text(json.dumps(spec))
        command(trial, "warm", str(file))


def sizes(loader: shardfeed.Loader) -> Iterator[int]:
    return (len(batch["index"]) for batch in loader)


def _one_worker(trial: Trial, **variables: str) -> Epoch:
    spec = spec_of(trial.task, str(trial.folder))
    start(trial, spec, **variables)
    return partial(sizes, trial.cleanup.enter_context(shardfeed.Loader(**spec, home=trial.scratch)))


def _work(pipe: Connection, arguments: dict[str, Any]) -> None:
    with shardfeed.Loader(**arguments) as loader:
        while pipe.recv():
            pipe.send(sum(sizes(loader)))


def _many_workers(differences: list[dict[str, int]], trial: Trial) -> Epoch:
    spec, pipes = spec_of(trial.task, str(trial.folder)), []
    start(trial, spec)
    for difference in differences:
        near, far = multiprocessing.Pipe()
        worker = multiprocessing.Process(target=_work, args=(far, spec | difference | {"home": trial.scratch}))
        worker.start()
        trial.cleanup.callback(worker.join)
        trial.cleanup.callback(near.send, False)
        pipes.append(near)

    def epoch() -> list[int]:
        for pipe in pipes:
            pipe.send(True)
        return [pipe.recv() for pipe in pipes]

    return epoch


def contenders(task: Task) -> Iterator[tuple[str, Contender]]:
    yield OURS, _one_worker
    if task.name == "crop":
        yield f"{OURS}, AVX2", partial(_one_worker, SHARDFEED_CPU="avx2")
        yield f"{OURS}, 8 workers", partial(_many_workers, [{"rank": r, "world_size": 8} for r in range(8)])
        yield f"{OURS}, 4 jobs", partial(_many_workers, [{"seed": seed} for seed in range(4)])
