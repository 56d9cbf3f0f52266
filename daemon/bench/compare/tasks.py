"""What is measured, and what Shardfeed aims for."""

from dataclasses import dataclass
from typing import Literal

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Task:
    """One job that every contender does in its own way.

    `phase` says what is timed: epochs after the first, the first with its set-up, or ten with their set-up.
    `work` names the ops, which each peer's module spells out.
    """

    name: str
    data: str
    work: str
    batch: int
    phase: Literal["warm", "first", "ten"] = "warm"
    channels_first: bool = False
    dtype: str = "uint8"
    size: tuple[int, int] = (224, 224)
    channels: int = 3


TASKS = [
    Task("crop", "photos", "crop", 256),
    Task("crop-chw", "photos", "crop", 256, channels_first=True),
    Task("crop-f16", "photos", "crop", 256, channels_first=True, dtype="float16"),
    Task("crop-f32", "photos", "crop", 256, channels_first=True, dtype="float32"),
    Task("classify", "photos", "classify", 256, channels_first=True, dtype="float32"),
    Task("simclr", "photos", "simclr", 128, channels_first=True, dtype="float32"),
    Task("reencode", "photos", "reencode", 256),
    Task("evaluate", "photos", "evaluate", 256),
    Task("crop-first", "photos", "crop", 256, "first"),
    Task("crop-ten", "photos", "crop", 256, "ten"),
    Task("tars-first", "tars", "crop", 256, "first"),
    Task("records-first", "records", "crop", 256, "first"),
    Task("camvid", "camvid", "camvid", 8, dtype="float32"),
    Task("camvid-first", "camvid", "camvid", 8, "first", dtype="float32"),
    Task("clips", "frames", "clips", 8),
    Task("clips-first", "frames", "clips", 8, "first"),
    Task("videos-first", "videos", "clips", 4, "first"),
    Task("depth-first", "depth", "depth", 32, "first"),
    Task("coco", "coco", "coco", 32),
    Task("tiny", "tiny", "tiny", 128),
]

# Other shapes of the first task, beside its fastest peer only.
VARIATIONS = {
    "batches of 1": Task("batch-1", "photos", "varied", 1),
    "batches of 4,096": Task("batch-4096", "photos", "varied", 4096),
    "to 96x96": Task("size-96", "photos", "varied", 256, size=(96, 96)),
    "to 384x384": Task("size-384", "photos", "varied", 128, size=(384, 384)),
    "to 173x299, channels first": Task("size-odd", "photos", "varied", 100, channels_first=True, size=(173, 299)),
    "grey": Task("grey", "photos", "varied", 256, channels=1),
}
TASKS = sorted([*TASKS, *VARIATIONS.values()], key=lambda task: task.data != "photos" or task.phase != "warm")

OURS = "Shardfeed"
CEILING = "ceiling: "
ALIASED = ", no antialiasing"


@dataclass(frozen=True)
class Target:
    """A ratio of `ours` to the fastest contender whose name matches `against`."""

    title: str
    task: str
    ratio: float
    against: str = f"(?!{OURS}|{CEILING})"
    ours: str = OURS


TARGETS = [
    Target("Photographs, crop and flip, warm", "crop", 5),
    Target("... channels first", "crop-chw", 5),
    Target("... with AVX2 only", "crop", 3.5, ours=f"{OURS}, AVX2"),
    Target("... against FFCV's raw mode", "crop", 15, "FFCV"),
    Target("... normalised to float16", "crop-f16", 5),
    Target("... normalised to float32", "crop-f32", 5),
    Target("... first epoch", "crop-first", 1.5, f"(?!{OURS}|{CEILING}|.*{ALIASED})"),
    Target("... first epoch, against decoding alone", "crop-first", 0.85, CEILING),
    Target("... with reencode, warm", "reencode", 3),
    Target("... ten epochs, preparation included", "crop-ten", 3),
    Target("... first epoch from tars", "tars-first", 1.3),
    Target("... first epoch from TFRecords", "records-first", 1.3, f"(?!{OURS}|.*{ALIASED})"),
    Target("... 8 workers, against one", "crop", 0.9, f"{OURS}$", f"{OURS}, 8 workers"),
    Target("... 4 jobs, against one", "crop", 0.9, f"{OURS}$", f"{OURS}, 4 jobs"),
    Target("Evaluation crop, against memcpy", "evaluate", 0.5, CEILING),
    Target("Classification recipe, warm", "classify", 4),
    Target("SimCLR recipe, warm", "simclr", 4),
    Target("CamVid float32, warm", "camvid", 5),
    Target("CamVid float32, first epoch", "camvid-first", 2.5),
    Target("Clips of 16 frames, warm", "clips", 5),
    Target("Clips from frame folders, first epoch", "clips-first", 1.3),
    Target("Clips from video files, first epoch", "videos-first", 1.3),
    Target("Lanczos3 with depth, first epoch", "depth-first", 3),
    Target("COCO with letterbox, warm", "coco", 5),
    Target("32x32 images, crop and flip, warm", "tiny", 5),
    *(Target(f"Photographs, warm, {title}", task.name, 5) for title, task in VARIATIONS.items()),
]
