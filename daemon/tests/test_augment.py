"""The augmentation ops through the daemon, beside torchvision v2: with fixed parameters, and as distributions."""

import json
import re
import types

import numpy as np
import pytest
from harness import PATIENCE, ROOT
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import shardfeed

pytestmark = pytest.mark.frameworks

HEIGHT, WIDTH = 45, 70
DRAWS = 1024
# Two samples of this size from one distribution are further apart than this once in 100,000 times.
KOLMOGOROV_SMIRNOV = 0.11


@pytest.fixture
def tv():
    torch = pytest.importorskip("torch")
    v2 = pytest.importorskip("torchvision.transforms.v2")
    from torchvision import tv_tensors

    def apply(transform, image, *arguments, **options):
        return transform(torch.tensor(image).permute(2, 0, 1), *arguments, **options).permute(1, 2, 0).numpy()

    torch.manual_seed(0)
    torch.set_num_threads(1)
    return types.SimpleNamespace(torch=torch, v2=v2, F=v2.functional, tensors=tv_tensors, apply=apply)


def photo(channels=3, size=(HEIGHT, WIDTH)):
    """Smooth colours under noise, short of black and white so that stretching them shows."""
    random = np.random.default_rng(3)
    coarse = Image.fromarray(random.integers(256, size=(5, 7, 3), dtype=np.uint8)).resize(size[::-1], Image.BICUBIC)
    return np.uint8(np.clip(np.asarray(coarse) + random.normal(0, 20, (*size, 3)), 9, [240, 230, 250]))[..., :channels]


def views_of(source, op, count=1, **spec):
    """Draws views of the only sample in a source, and gives each of their fields with the draws first."""
    each = min(count, 128)
    views = {"view": {"count": each, "ops": [op]}}
    with shardfeed.Loader(source=source, views=views, batch_size=1, timeout=PATIENCE, **spec) as loader:
        batches = [batch for _ in range(count // each) for batch in loader]
    return {name: np.concatenate([batch[name][0] for batch in batches]) for name in batches[0] if "view" in name}


@pytest.fixture
def draws(tmp_path_factory):
    """Gives independent results of one op on one image."""

    def run(image, op, count=1):
        folder = tmp_path_factory.mktemp("image")
        Image.fromarray(image.squeeze()).save(folder / "0.png")
        return views_of(folder, op, count, channels=image.shape[2])["view"]

    return run


def distance(got, want):
    return np.abs(got.astype(int) - want)


def assert_close(got, want, share):
    """No value is off by more than 1, and at most a share of them by that."""
    errors = distance(got, want)
    assert errors.max() <= 1
    assert errors.mean() <= share


def jitter(name, amount):
    return {"color_jitter": {name: [amount, amount]}}


FIXED = [
    ({"solarize": {"threshold": 100, "p": 1}}, "solarize", [100], 0),
    ({"solarize": {"threshold": 100.5, "p": 1}}, "solarize", [100.5], 0),
    ({"random_flip": {"axis": "vertical", "p": 1}}, "vertical_flip", [], 0),
    *[(jitter("brightness", x), "adjust_brightness", [x], 0) for x in (0, 0.613, 1.377)],
    *[(jitter("contrast", x), "adjust_contrast", [x], 0.01) for x in (0, 0.613, 1.377)],
    *[(jitter("saturation", x), "adjust_saturation", [x], 0.01) for x in (0, 0.613, 1.377)],
    *[(jitter("hue", x), "adjust_hue", [x], 0.15) for x in (-0.5, -0.083, 0.021, 0.37)],
    *[
        ({"gaussian_blur": {"kernel_size": size, "sigma": sigma}}, "gaussian_blur", [size, sigma], 0.03)
        for size, sigma in [(23, 0.1), (23, 0.7), (23, 2), (3, 5), ([5, 9], 3), (61, 9)]
    ],
]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("op", "function", "arguments", "share"), FIXED, ids=str)
def test_fixed_parameters(tv, draws, channels, op, function, arguments, share):
    image = photo(channels)
    assert_close(draws(image, op)[0], tv.apply(getattr(tv.F, function), image, *arguments), share)


@pytest.mark.parametrize("channels", [1, 3])
def test_grayscale_keeps_the_channels(tv, draws, channels):
    image = photo(channels)
    assert_close(draws(image, "grayscale")[0], tv.apply(tv.F.rgb_to_grayscale, image, channels), 0.01)


MOVES = [
    {"angle": 90, "scale": 1, "shear": [0, 0]},
    {"angle": 21.3, "scale": 0.83, "shear": [0, 0]},
    {"angle": -137, "scale": 1.31, "shear": [11, -23]},
    {"angle": 0, "scale": 1.171, "shear": [0, 0], "center": [10, 30]},
]
SQUARE = 64  # On a square, a right angle puts no pixel on a tie.


def fixed_affine(angle, scale, shear, **rest):
    return {"random_affine": {"degrees": [angle] * 2, "scale": scale, "shear": np.repeat(shear, 2).tolist(), **rest}}


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("move", MOVES, ids=str)
def test_fixed_affine(tv, draws, channels, move):
    image, fill = photo(channels, (SQUARE, SQUARE) if move["angle"] == 90 else (HEIGHT, WIDTH)), [9, 99, 199][:channels]
    got = draws(image, fixed_affine(**move, fill=fill if channels == 3 else fill[0]))[0]
    assert np.mean(got != tv.apply(tv.F.affine, image, translate=[0, 0], fill=fill, **move)) < 0.001
    got = draws(image, fixed_affine(**move, interpolation="bilinear"))[0]
    bilinear = tv.v2.InterpolationMode.BILINEAR
    assert_close(got, tv.apply(tv.F.affine, image, translate=[0, 0], interpolation=bilinear, **move), 0.01)


def coco_source(folder, boxes):
    Image.fromarray(photo()).save(folder / "0.png")
    notes = [
        {"id": k, "image_id": 0, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1], "area": 100}
        for k, (x1, y1, x2, y2) in enumerate(boxes)
    ]
    images = [{"id": 0, "file_name": "0.png", "height": HEIGHT, "width": WIDTH}]
    content = {"images": images, "annotations": notes, "categories": [{"id": 1, "name": "thing"}]}
    (folder / "notes.json").write_text(json.dumps(content))
    return {"type": "coco", "path": folder, "annotations": folder / "notes.json"}


@pytest.mark.parametrize("move", MOVES, ids=str)
def test_boxes_follow_an_affine_map(tv, tmp_path, move):
    boxes = [[20.0, 10, 41, 30], [1, 2, 69, 44]]
    got = views_of(coco_source(tmp_path, boxes), fixed_affine(**move))
    given = tv.tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=(HEIGHT, WIDTH))
    assert_allclose(got["view/boxes"][0], tv.F.affine(given, translate=[0, 0], **move).numpy(), atol=1e-4)
    assert_allclose(got["view/areas"][0], 100 * move["scale"] ** 2, rtol=1e-6)
    assert np.isnan(got["view/transform"][0, 2:]).all() == (move["angle"] != 0)


@pytest.mark.parametrize("move", MOVES[1:], ids=str)
def test_masks_and_depth_follow_an_affine_map(tv, tmp_path, move):
    image = photo()
    mask, depth = image[..., :1] // 16, image[..., 1:2].astype(np.float32)
    Image.fromarray(image).save(tmp_path / "i0.png")
    Image.fromarray(mask.squeeze()).save(tmp_path / "m0.png")
    np.save(tmp_path / "d0.npy", depth.squeeze())
    fields = {"image": "i{id}.png", "mask": "m{id}.png", "depth": "d{id}.npy"}
    got = views_of({"type": "files", "path": tmp_path, "fields": fields}, fixed_affine(**move))
    want = tv.apply(tv.F.affine, mask, translate=[0, 0], fill=[255], **move).squeeze()
    assert np.mean(got["view/mask"][0] != want) < 0.001
    bilinear = {"translate": [0, 0], "interpolation": tv.v2.InterpolationMode.BILINEAR, **move}
    want, cover = (tv.apply(tv.F.affine, plane, **bilinear).squeeze() for plane in (depth, np.ones_like(depth)))
    inside = got["view/mask"][0] != 255
    assert_allclose(got["view/depth"][0][inside], want[inside] / cover[inside], atol=0.01)
    assert not got["view/depth"][0][~inside].any()


def changes(tv, policy, image, bins, chosen):
    """Every result of one step of a torchvision policy in the chosen bins, with its name and its chance."""
    for name, (ramp, signed) in policy._AUGMENTATION_SPACE.items():
        strengths = ramp(bins, *image.shape[:2])
        amounts = [0.0] if strengths is None else strengths[chosen].tolist()
        amounts += [-amount for amount in amounts] if signed else []
        for amount in amounts:
            step = (name, amount, policy.interpolation, policy._fill)
            result = tv.apply(policy._apply_image_or_video_transform, image, *step)
            yield name, result, 1 / len(amounts) / len(policy._AUGMENTATION_SPACE)


EXACT = {"Identity", "TranslateX", "TranslateY", "Brightness", "Posterize", "Solarize", "AutoContrast", "Equalize"}


def assert_drawn_from(rows, options):
    """Each row is one of the options, and each distinct option comes up about as often as its chance says."""
    names, results, chances = (np.array(column) for column in zip(*options, strict=True))
    results = results.astype(np.int16)
    _, first, kind = np.unique(results, axis=0, return_index=True, return_inverse=True)
    counts = np.zeros(len(first))
    for row, count in zip(*np.unique(rows, axis=0, return_counts=True), strict=True):
        best = np.square(results[first] - row, dtype=np.int32).clip(max=100).sum(axis=(1, 2, 3)).argmin()
        name, errors = names[first[best]], distance(row, results[first[best]])
        # Nearest neighbours may break a tie the other way, and at 45 degrees both diagonals are ties.
        assert np.mean(errors > (name not in EXACT)) <= 0.03 * name.startswith(("Shear", "Rotate")), name
        counts[best] += count
    expected = len(rows) * np.bincount(kind.ravel(), chances)
    freedom = len(counts) - 1
    assert np.sum((counts - expected) ** 2 / expected) < freedom + 5 * np.sqrt(2 * freedom)


@pytest.mark.parametrize(("channels", "interpolation"), [(3, "nearest"), (1, "bilinear")])
def test_trivial_augment_draws_torchvisions_results(tv, draws, channels, interpolation):
    image, policy = photo(channels, (36, 42)), tv.v2.TrivialAugmentWide(31, tv.v2.InterpolationMode(interpolation))
    rows = draws(image, {"trivial_augment": {"interpolation": interpolation}}, DRAWS)
    assert_drawn_from(rows, changes(tv, policy, image, 31, slice(None)))


@pytest.mark.parametrize(("magnitude", "bins"), [(9, 31), (0, 31), (15, 31), (30, 31), (7, 11)])
def test_one_step_of_rand_augment_draws_torchvisions_results(tv, draws, magnitude, bins):
    image = photo()
    rows = draws(image, {"rand_augment": {"num_ops": 1, "magnitude": magnitude, "num_magnitude_bins": bins}}, DRAWS)
    assert_drawn_from(rows, changes(tv, tv.v2.RandAugment(), image, bins, [magnitude]))


def statistics(rows, image):
    """Numbers for each row that between them feel colour, sharpness, and the place and shape of what changed."""
    rows = rows.astype(np.float32)
    changed, black = (distance(rows, image) > 1).any(axis=3), (rows == 0).all(axis=3)
    y, x = np.indices(image.shape[:2])
    return {
        "mean": rows.mean(axis=(1, 2, 3)),
        "spread": rows.std(axis=(1, 2, 3)),
        "chroma": np.ptp(rows, axis=3).mean(axis=(1, 2)),
        "warmth": (rows[..., 0] - rows[..., 2])[:, :8, :8].mean(axis=(1, 2)),
        "edges": np.abs(np.diff(rows, axis=2)).mean(axis=(1, 2, 3)),
        "changed rows": changed.any(axis=2).sum(axis=1),
        "changed columns": changed.any(axis=1).sum(axis=1),
        "black": black.sum(axis=(1, 2)),
        "black x": (black * (x - x.mean())).sum(axis=(1, 2)),
        "black y": (black * (y - y.mean())).sum(axis=(1, 2)),
        "black twist": (black * (x - x.mean()) * (y - y.mean())).sum(axis=(1, 2)),
    }


def gaps(ours, theirs, image):
    """The Kolmogorov-Smirnov distance of each statistic, with a little slack for rounding."""
    result, other = {}, statistics(theirs, image)
    for name, values in statistics(ours, image).items():
        a, b = np.sort(values), np.sort(other[name])
        ranks = np.arange(1, len(a) + 1)
        result[name] = max((ranks - np.searchsorted(q, p + 0.2, "right")).max() for p, q in [(a, b), (b, a)]) / len(a)
    return result


SIMCLR = {"brightness": 0.8, "contrast": 0.8, "saturation": 0.8, "hue": 0.2}
AFFINE = {"degrees": [-10, 40], "translate": [0.3, 0.1], "scale": [0.6, 1.2], "shear": [-5, 20, 0, 10]}
DISTRIBUTIONS = [
    ("color_jitter", "ColorJitter", SIMCLR),
    ("color_jitter", "ColorJitter", {"brightness": 1.5, "hue": [0, 0.3]}),
    ("grayscale", "RandomGrayscale", {"p": 0.2}),
    ("gaussian_blur", "GaussianBlur", {"kernel_size": 23}),
    ("solarize", "RandomSolarize", {"threshold": 128}),
    ("random_erase", "RandomErasing", {}),
    ("random_erase", "RandomErasing", {"p": 1, "scale": [0.2, 0.9], "ratio": [0.2, 1]}),
    ("random_affine", "RandomAffine", AFFINE),
    ("random_affine", "RandomAffine", {"degrees": 0, "translate": [0.1, 0.4]}),
    ("random_affine", "RandomAffine", {"degrees": 30, "shear": 15}),
    ("rand_augment", "RandAugment", {}),
    ("trivial_augment", "TrivialAugmentWide", {}),
]


def their_draws(tv, transform, image):
    return np.stack([tv.apply(transform, image) for _ in range(DRAWS)])


@pytest.mark.parametrize(("op", "transform", "parameters"), DISTRIBUTIONS, ids=str)
def test_the_same_arguments_give_the_same_distribution(tv, draws, op, transform, parameters):
    image = photo(3, (24, 36))
    theirs = their_draws(tv, getattr(tv.v2, transform)(**parameters), image)
    found = gaps(draws(image, {op: parameters}, DRAWS), theirs, image)
    assert max(found.values()) < KOLMOGOROV_SMIRNOV, found


def test_the_comparison_notices_another_distribution(tv, draws):
    image = photo(3, (24, 36))
    theirs = their_draws(tv, tv.v2.ColorJitter(**SIMCLR), image)
    found = gaps(draws(image, {"color_jitter": SIMCLR | {"p": 0.8}}, DRAWS), theirs, image)
    assert max(found.values()) > KOLMOGOROV_SMIRNOV


@pytest.mark.parametrize("value", [7, [124, 116, 104]])
def test_random_erase_paints_one_rectangle(tv, draws, value):
    image = photo()
    for row in draws(image, {"random_erase": {"p": 1, "value": value}}, 8):
        y, x = np.nonzero((row != image).any(axis=2))
        paint = tv.torch.tensor(value).reshape(-1, 1, 1)
        assert_array_equal(row, tv.apply(tv.F.erase, image, y.min(), x.min(), np.ptp(y) + 1, np.ptp(x) + 1, paint))


def test_the_documented_recipes_run(tmp_path, images):
    recipes = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/augmentation.md").read_text(), re.DOTALL)
    shapes = []
    for recipe in recipes:
        (tmp_path / "spec.yaml").write_text(recipe)
        with shardfeed.Loader.from_file(tmp_path / "spec.yaml", source=images, batch_size=2) as loader:
            shapes.append({name: array.shape for name, array in loader.peek().items() if array.ndim > 1})
    large = (2, 1, 3, 224, 224)
    assert shapes == [
        {"image": (2, 3, 224, 224)},
        {"image": (2, 2, 3, 224, 224)},
        {"first": large, "second": large, "local": (2, 8, 3, 96, 96)},
    ]
