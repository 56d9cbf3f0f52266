"""Each mistake gets an error that holds the value and the remedy, and costs the daemon nothing."""

import struct
import warnings
import zlib

import pytest
from harness import command, daemon_pid, epoch_fingerprints, make_images, picture
from PIL import Image

import shardfeed

NESTED = []
NESTED.append(NESTED)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"shufle": True}, "shufle.*shuffle"),
        ({"framwork": "torch"}, "framwork.*framework"),
        ({"num_workers": 8}, "num_workers.*leave it out"),
        ({"ops": ["random_filp"]}, "random_filp.*random_flip"),
        ({"ops": [{"resize": {"sise": [4, 4]}}]}, "sise.*size"),
        ({"ops": [{"resize": 224}]}, "224.*resize_smallest"),
        ({"ops": [{"center_crop": 0}]}, "center_crop.*0"),
        ({"ops": [{"resize": [-3, 8]}]}, "-3"),
        ({"ops": [{"resize": [100000, 100000]}]}, "100000"),
        ({"ops": ["normalize", "random_flip"]}, "normalize.*last"),
        ({"ops": [lambda image: image]}, r"ops\[0\].*runs no Python"),
        ({"ops": [{"random_flip": float("nan")}]}, "nan.*finite"),
        ({"ops": NESTED}, "nested"),
        ({"fields": ["x" * 100] * 100_000}, "limit"),
        ({"fields": ["lable"]}, "lable.*label"),
        ({"source": None}, "source"),
        ({"batch_size": 0}, "batch_size.*0"),
        ({"batch_size": 47, "drop_last": True}, "drop_last"),
        ({"batch_size": 1 << 20, "pad_last": True, "ops": [{"resize": [4096, 4096]}]}, "batch_size"),
        ({"rank": 2, "world_size": 2}, "rank 2.*world_size 2"),
        ({"rank": 1}, "rank 1.*world_size 1"),
        ({"rank": -1, "world_size": 2}, "rank is -1"),
        ({"rank": "1", "world_size": 2}, "rank is '1'"),
        ({"rank": "auto"}, "job"),
        ({"world_size": 2}, "needs `rank`"),
        ({"prefetch": 0}, "prefetch is 0"),
        ({"prefetch": 5000}, "prefetch is 5000.*1024"),
        ({"timeout": 0}, "timeout is 0"),
        ({"transport": "tcp"}, "tcp.*shm, nats"),
        ({"framework": "pytorch"}, "pytorch.*torch"),
        ({"device": "cuda"}, 'framework="torch"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_argument(spec, shared_home, mistake, message):
    epoch_fingerprints(spec)
    pid = daemon_pid(shared_home)
    with pytest.raises(shardfeed.SpecError, match=f"(?s){message}"):
        epoch_fingerprints(spec | mistake)
    assert daemon_pid(shared_home) == pid


@pytest.mark.parametrize("state", [None, "text", {}, {"epoch": "1"}, {"epoch": 1}, {"epoch": -1, "version": 1}])
def test_something_that_is_no_state(spec, state):
    with shardfeed.Loader(**spec) as loader:
        with pytest.raises(shardfeed.SpecError, match="state"):
            loader.load_state_dict(state)
        assert len(list(loader)) == 12


@pytest.mark.parametrize("change", [{"seed": 1}, {"shuffle": "global"}])
def test_a_state_of_another_run(spec, change):
    with shardfeed.Loader(**spec) as loader, shardfeed.Loader(**spec | change) as other:
        with pytest.raises(shardfeed.SpecError, match=next(iter(change))):
            other.load_state_dict(loader.state_dict())
        assert other.state_dict() != loader.state_dict()


def test_a_missing_spec_file(tmp_path):
    with pytest.raises(shardfeed.SpecError, match="absent.yaml"):
        shardfeed.Loader.from_file(tmp_path / "absent.yaml")


def test_an_endless_spec_file_is_refused():
    with pytest.raises(shardfeed.SpecError, match="the limit is 1048576"):
        len(shardfeed.Loader.from_file("/dev/zero"))
    assert "the limit is 1048576" in command("inspect", "/dev/zero", check=False).stderr


def test_a_missing_or_empty_folder(spec, tmp_path):
    (tmp_path / "empty/class").mkdir(parents=True)
    for name in ("absent", "empty"):
        with pytest.raises((shardfeed.SpecError, shardfeed.DataError), match=str(tmp_path / name)):
            epoch_fingerprints(spec, source=tmp_path / name)


def test_images_of_two_sizes_need_an_op(tmp_path):
    Image.fromarray(picture(0, (9, 7))).save(make_images(tmp_path, 3) / "c000/odd.png")
    with pytest.raises(shardfeed.Error, match="(?s)odd.png.*resize"):
        epoch_fingerprints({"source": tmp_path, "batch_size": 2})


def test_an_image_past_the_pixel_limit(spec, tmp_path):
    path = make_images(tmp_path, 5) / "c000/00003.png"
    png = bytearray(path.read_bytes())
    png[16:24] = struct.pack(">II", 60_000, 60_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    path.write_bytes(png)
    with pytest.raises(shardfeed.DataError, match="(?s)00003.png.*60000"):
        epoch_fingerprints(spec, source=tmp_path, shuffle=False)


@pytest.fixture
def damaged(spec, tmp_path):
    """The spec of 46 samples, of which the one with index 7 is cut short and has a name that would clear a screen."""
    path = make_images(tmp_path, 46) / "c000/00007.png"
    path.with_name("00007\x1b[2J.png").write_bytes(path.read_bytes()[:200])
    path.unlink()
    return spec | {"source": tmp_path}


def test_a_corrupt_image_warns_and_changes_no_step(damaged, transport):
    with shardfeed.Loader(**damaged, transport=transport) as loader:
        with pytest.warns(shardfeed.BadSampleWarning, match="c000/00007") as caught:
            batches = list(loader)
        assert loader.stats()["bad_samples"] == len(caught) == 1
    assert "\x1b" not in str(caught[0].message)
    assert caught[0].filename == __file__
    assert [len(batch["index"]) for batch in batches] == [4] * 11 + [2]
    assert {index for batch in batches for index in batch["index"][batch["valid"]]} == set(range(46)) - {7}


def test_a_warning_that_is_set_to_raise_loses_no_batch(damaged):
    with shardfeed.Loader(**damaged) as loader, warnings.catch_warnings():
        warnings.simplefilter("error", shardfeed.BadSampleWarning)
        loop, batches = iter(loader), []
        with pytest.raises(shardfeed.BadSampleWarning):
            batches.extend(loop)
        assert len([*batches, *loop]) == 12


def test_an_evaluation_does_not_shrink(damaged):
    with pytest.raises(shardfeed.DataError, match="(?s)00007.*max_bad|max_bad.*00007") as caught:
        epoch_fingerprints(damaged, shuffle=False)
    assert "\x1b" not in str(caught.value)
