"""The inspect and preview commands, and the specs in the pages on sources."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from harness import ROOT, command, make_images, picture
from PIL import Image

import shardfeed


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)


def write_spec(folder, **spec):
    (folder / "spec.json").write_text(json.dumps({"batch_size": 4} | spec, default=str))
    return folder / "spec.json"


def sheet(folder, *flags, **spec):
    """The pixels of a preview, from the corner of its first picture on."""
    command("preview", write_spec(folder, **spec), "--out", folder / "sheet.png", *flags)
    return np.asarray(Image.open(folder / "sheet.png").convert("RGB"))[12:, 12:]


def test_inspect_tells_what_a_loader_then_gives(tmp_path, images):
    ops = [{"resize": [40, 50]}, {"random_flip": 0}, {"random_crop": 30}, "normalize"]
    path = write_spec(tmp_path, source=images, ops=ops, layout="channels_first")
    found = json.loads(command("inspect", path, "--world-size", 3, "--json").stdout)
    with shardfeed.Loader.from_file(path, rank=0, world_size=3) as loader:
        assert (found["samples"], found["steps"], found["classes"]) == (46, len(loader), list(loader.classes))
        arrays = {name: [array.dtype.name, list(array.shape[1:])] for name, array in loader.peek().items()}
    assert {field["name"]: [field["dtype"], field["shape"]] for field in found["fields"]} == arrays
    assert [op["when"] for op in found["ops"]] == ["cached", "dropped", "every epoch", "every epoch"]
    assert [found["cache_bytes"], found["rank_cache_bytes"]] == pytest.approx([46 * 6000, 16 * 6000], rel=0.05)
    assert re.search(r"resize +cached", command("inspect", path).stdout)


def test_check_lists_every_bad_file_and_fails(tmp_path):
    root = make_images(tmp_path / "set", 120)
    (root / "c000/00000.png").write_bytes(b"")
    (root / "c011/z\x1b[2J.png").write_text("no picture")
    save(root / "c005/00051.png", picture(0, (9, 9)))
    done = command("inspect", write_spec(tmp_path, source=root), "--check", "--json", check=False)
    assert (done.returncode, [bad["index"] for bad in json.loads(done.stdout)["bad"]]) == (1, [0, 51, 120])
    text = command("inspect", tmp_path / "spec.json", "--check", check=False).stdout
    assert "00051.png: image has the shape (9, 9, 3)" in text
    assert "\x1b" not in text


def test_check_decodes_frames_that_the_first_epoch_skips(tmp_path):
    for clip in range(8):
        for t in range(8):
            save(tmp_path / f"clips/{clip}/{t}.png", picture(t))
        if clip > 0:
            (tmp_path / f"clips/{clip}/{clip}.png").write_bytes(b"")
    ops = [{"sample_sequence": {"steps": 1, "random": True}}]
    path = write_spec(tmp_path, source={"type": "video", "path": tmp_path / "clips"}, ops=ops)
    found = json.loads(command("inspect", path, "--check", "--json", check=False).stdout)
    assert [bad["index"] for bad in found["bad"]] == list(range(1, 8))


def test_preview_shows_the_loaders_own_rows_before_normalize(tmp_path, images):
    spec = {"source": images, "shuffle": True, "ops": [{"random_crop": 8}, "random_flip"]}
    with shardfeed.Loader(**spec, batch_size=4) as loader:
        loader.set_epoch(3)
        rows = loader.peek()["image"]
    pixels = sheet(tmp_path, "--epoch", 3, **spec | {"ops": [*spec["ops"], "normalize"]}, layout="channels_first")
    for row, want in enumerate(rows):
        np.testing.assert_array_equal(pixels[14:224:28, 236 * row + 14 :: 28][:, :8], want)


def test_preview_tints_masks_and_colours_depth(tmp_path):
    right = np.arange(8) >= 4
    save(tmp_path / "a.rgb.png", np.full((8, 8, 3), 100, np.uint8))
    save(tmp_path / "a.mask.png", np.tile(np.uint8(right[:, None] * [250, 0, 0]), (8, 1, 1)))
    save(tmp_path / "a.depth.png", np.tile(np.uint16(right * 900), (8, 1)))
    mask = {"from": "{id}.mask.png", "colors": [[250, 0, 0]]}
    fields = {"image": "{id}.rgb.png", "mask": mask, "depth": "{id}.depth.png"}
    middle = sheet(tmp_path, source={"type": "files", "path": tmp_path, "fields": fields})[100]
    assert middle[[276, 400, 500, 630]].tolist() == [[100, 100, 100], [190, 40, 40], [0, 0, 0], [255, 240, 150]]


def test_preview_draws_boxes_where_the_ops_move_them(tmp_path):
    save(tmp_path / "a.png", np.zeros((112, 112, 3), np.uint8))
    boxes = [{"image_id": 1, "category_id": 1, "bbox": [10, 40, 30, 50]}]
    (tmp_path / "a.json").write_text(json.dumps({"images": [{"id": 1, "file_name": "a.png"}], "annotations": boxes}))
    source = {"type": "coco", "path": tmp_path, "annotations": tmp_path / "a.json"}
    views = {"twin": {"count": 2, "ops": [{"random_flip": 1}, {"pad_boxes": 3}]}}
    line = sheet(tmp_path, source=source, views=views)[150, :450].any(axis=1)
    assert np.flatnonzero(line).tolist() == [144, 145, 202, 203, 224, 225, 370, 371, 428, 429]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """What the documented specs expect below /data."""
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")
    root, image, depth = tmp_path_factory.mktemp("data"), picture(0), np.full((16, 16), 900, np.uint16)
    for name in [
        "pets/train/cat/a.png",
        "pets/val/cat/b.png",
        "rooms/rgb/a.jpg",
        "camvid/train/a.png",
        "coco/images/a.png",
    ]:
        save(root / name, image)
    for name in ("rooms/labels/a.png", "camvid/train_labels/a_L.png"):
        save(root / name, image[..., 0])
    save(root / "rooms/depth/a.png", depth)
    for t in range(3):
        for name, array in {"front/{}.jpg": image, "wrist/{}.jpg": image, "depth/{}.png": depth}.items():
            save(root / "robot/run" / name.format(t), array)
    np.save(root / "robot/run/actions.npy", np.zeros((3, 7), np.float32))
    (root / "robot/run/task.txt").write_text("lift the cup")
    (root / "camvid/class_dict.csv").write_text("name,r,g,b\nSky,1,2,3\n")
    box = {"image_id": 1, "category_id": 1, "bbox": [1, 2, 9, 9], "occluded": True}
    coco = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": [box]}
    (root / "coco/instances.json").write_text(json.dumps(coco))
    (root / "actions/train/wave").mkdir(parents=True)
    film = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "testsrc=size=32x32:duration=0.4"]
    subprocess.run([*film, root / "actions/train/wave/a.avi"], check=True)
    return root


DOCUMENTED = [
    pytest.param(text, id=f"{page}-{number}")
    for page in ("sources", "recipes")
    for number, text in enumerate(re.findall(r"```yaml\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL))
]


@pytest.mark.parametrize("text", DOCUMENTED)
def test_documented_specs_load_and_draw(tmp_path, data, text):
    path = tmp_path / "spec.yaml"
    path.write_text(text.replace("/data/", f"{data}/") + ("" if "batch_size" in text else "batch_size: 2\n"))
    with shardfeed.Loader.from_file(path) as loader:
        assert loader.peek()["valid"].all()
    command("preview", path, cwd=tmp_path)
    assert Image.open(tmp_path / "preview.png").height > 100
