"""Records as TensorFlow, pyarrow and webdataset write them, and export, through a daemon."""

import csv
import io
import json
import os
import signal
import subprocess
import tarfile

import numpy as np
import pytest
from harness import command, epoch_fingerprints, eventually, free_port, make_images, picture
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import shardfeed

frameworks = pytest.mark.frameworks


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=0)
    return file.getvalue()


def pictures(count, size=(16, 16)):
    return np.stack([picture(i, size) for i in range(count)])


def read(kind, path, fields=None, **spec):
    """Every field's rows in the order of the listing, with the classes."""
    source = {"type": kind, "path": path} | ({"fields": fields} if fields else {})
    with shardfeed.Loader(source=source, batch_size=7, **spec) as loader:
        batches = list(loader)
        rows = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        return {name: column[np.argsort(rows["index"])] for name, column in rows.items()} | {"names": loader.classes}


def export(folder, *flags, check=True, **spec):
    (folder / "train.json").write_text(json.dumps({"batch_size": 4} | spec, default=str))
    return command("export", folder / "train.json", "--out", folder / "out", *flags, check=check)


@pytest.fixture(scope="module")
def tf():
    return pytest.importorskip("tensorflow")


def feature(tf, values):
    if not values or isinstance(values[0], bytes):
        return tf.train.Feature(bytes_list={"value": values})
    return tf.train.Feature(**{"float_list" if isinstance(values[0], float) else "int64_list": {"value": values}})


def write_records(tf, path, examples, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for example in examples:
            if isinstance(example, dict):
                example = tf.train.Example(features={"feature": {k: feature(tf, v) for k, v in example.items()}})
            writer.write(example.SerializeToString())


@frameworks
@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_imagenet_records_need_no_mapping(tf, tmp_path, compression):
    for shard in range(2):
        examples = [
            {"image/encoded": [png(picture(i))], "image/class/label": [i % 5], "image/object/bbox/xmin": [0.5]}
            for i in range(10 * shard, 10 * shard + 10)
        ]
        write_records(tf, tmp_path / f"train-{shard:05}-of-00002", examples, compression)
    rows = read("tfrecord", tmp_path, shuffle=True)
    assert_array_equal(rows["image"], pictures(20))
    assert rows["label"].tolist() == [0, 1, 2, 3, 4] * 4
    assert "boxes" not in rows


@frameworks
def test_detection_records_give_boxes_in_pixels(tf, tmp_path):
    image = {"image/encoded": [png(picture(0, (10, 20)))], "image/height": [10], "image/width": [20]}
    corners = {"xmin": [0.1, 0.5], "ymin": [0.2, 0.0], "xmax": [0.5, 1.0], "ymax": [0.7, 0.5]}
    objects = {f"image/object/bbox/{name}": values for name, values in corners.items()}
    objects |= {"image/object/class/label": [2, 1], "image/object/class/text": [b"owl", b"ant"]}
    write_records(tf, tmp_path / "a.record", [image | objects, image | {name: [] for name in objects}])
    rows = read("tfrecord", tmp_path / "a.record")
    assert_allclose(rows["boxes"][0], [[2, 2, 10, 7], [10, 0, 20, 5]], atol=1e-5)
    assert_allclose(rows["areas"][0], [40, 50], atol=1e-4)
    assert (rows["classes"].tolist(), rows["num_boxes"].tolist()) == ([[2, 1], [-1, -1]], [2, 0])
    assert list(rows["names"]) == ["0", "ant", "owl"]


@frameworks
def test_sequence_examples_are_clips(tf, tmp_path):
    def clip(length):
        lists = {"image/encoded": [[png(picture(t))] for t in range(length)], "act": [[t, -t] for t in range(length)]}
        return tf.train.SequenceExample(
            context={"feature": {"clip/label/index": feature(tf, [length])}},
            feature_lists={"feature_list": {k: {"feature": [feature(tf, s) for s in v]} for k, v in lists.items()}},
        )

    write_records(tf, tmp_path / "a.tfrecord", [clip(5), clip(9)])
    ops = [{"sample_sequence": {"steps": 3, "stride": 2}}]
    assert read("tfrecord", tmp_path, ops=ops)["label"].tolist() == [5, 9]
    rows = read("tfrecord", tmp_path, {"image": "image/encoded", "array": "act"}, ops=ops)
    assert_array_equal(rows["image"], pictures(9)[rows["frame_index"]])
    assert_array_equal(rows["array"], np.stack([rows["frame_index"], -rows["frame_index"]], -1))


@frameworks
def test_serialized_tensors_come_back_as_stored(tf, tmp_path):
    kinds = ["float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint16", "uint32", "uint64", "bool"]
    arrays = {name: np.arange(6).reshape(2, 3).astype(name) for name in kinds}
    depth = np.linspace(0, 1, 3 * 256, dtype=np.float32).reshape(3, 16, 16)
    stored = arrays | {"image": pictures(3), "depth": depth, "text": "café", "label": np.int16(-3)}
    stored |= {"wrist": [png(frame) for frame in pictures(3)]}
    example = {name: [tf.io.serialize_tensor(value).numpy()] for name, value in stored.items()}
    write_records(tf, tmp_path / "a.tfrecord", [example])
    fields = {name: {"kind": "array", "from": name} for name in kinds} | {"wrist": {"kind": "image", "from": "wrist"}}
    rows = read("tfrecord", tmp_path, fields | {name: name for name in ["image", "depth", "text", "label"]})
    for name, want in (arrays | {"image": pictures(3), "wrist": pictures(3), "depth": depth}).items():
        assert_array_equal(rows[name][0], want, strict=True)
    assert (rows["text"][0], rows["label"][0]) == ("café", -3)


@frameworks
@pytest.mark.parametrize("name", ["a-%d.tar", "a-%d.tar.gz"])
def test_shards_of_the_webdataset_package(tmp_path, name):
    webdataset = pytest.importorskip("webdataset")
    with webdataset.ShardWriter(str(tmp_path / name), maxcount=6, verbose=0) as writer:
        for i in range(20):
            members = {"png": picture(i), "cls": i % 3, "txt": f"ü {i}", "json": {"a": {"b": [i, 0.5]}}}
            writer.write({"__key__": f"{'long/' * 30}{i}", "pose.npy": np.int16([i, 1]), **members})
    rows = read("webdataset", tmp_path / name.replace("%d", "{0..3}"), shuffle=True)
    assert_array_equal(rows["image"], pictures(20))
    assert rows["label"].tolist() == [i % 3 for i in range(20)]
    assert rows["text"].tolist() == [f"ü {i}" for i in range(20)]
    rows = read("webdataset", tmp_path, {"array": "pose.npy", "b": {"kind": "array", "from": "json/a/b"}})
    assert (rows["array"][19].tolist(), rows["b"][19].tolist()) == ([19, 1], [19, 0.5])


PARQUET = {
    "as pyarrow does": {},
    "uncompressed": {"compression": "none", "use_dictionary": False},
    "small pages": {"write_batch_size": 2, "data_page_size": 1, "dictionary_pagesize_limit": 100_000},
    "version 2": {"data_page_version": "2.0", "use_dictionary": False, "write_page_checksum": True},
    **{name: {"compression": name} for name in ["zstd", "gzip", "brotli", "lz4"]},
    **{
        name: {"use_dictionary": False, "column_encoding": {"image.bytes": name}}
        for name in ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"]
    },
}


@frameworks
@pytest.mark.parametrize("how", PARQUET)
def test_parquet_as_hugging_face_lays_it_out(tmp_path, how):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    want = pictures(12, (100, 100))[np.arange(25) % 12]
    want[:, :40] //= 128  # So that some of it compresses.
    columns = {
        "image": [{"bytes": png(pixels) if i != 3 else None, "path": None} for i, pixels in enumerate(want)],
        "label": [i % 2 for i in range(25)],
        "caption": [f"é{i}" for i in range(25)],
        "grid": pa.array([[[i, -1, 2], [3, 4, 5]] for i in range(25)], pa.list_(pa.list_(pa.int16()))),
    }
    about = {"info": {"features": {"label": {"names": ["owl", "ant", "bee"], "_type": "ClassLabel"}}}}
    table = pa.table(columns).replace_schema_metadata({"huggingface": json.dumps(about)})
    pq.write_table(table, tmp_path / "train-00000-of-00001.parquet", row_group_size=15, **PARQUET[how])
    with pytest.warns(shardfeed.BadSampleWarning, match="parquet/3.*null"):
        rows = read("parquet", tmp_path, shuffle=True, max_bad=1)
    kept = np.delete(np.arange(25), 3)
    assert_array_equal(rows["image"][rows["valid"]], want[kept])
    assert_array_equal(rows["label"][rows["valid"]], kept % 2)
    assert (list(rows["names"]), rows["text"][-1]) == (["owl", "ant", "bee"], "é24")
    grid = read("parquet", tmp_path, {"array": "grid"})["array"]
    assert_array_equal(grid[24], np.int16([[24, -1, 2], [3, 4, 5]]), strict=True)


@frameworks
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("encoding", ["dictionary", "PLAIN", "BYTE_STREAM_SPLIT", "delta"])
def test_parquet_columns_of_every_type(tmp_path, version, encoding):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    noise = np.random.default_rng(0).integers(-(2**62), 2**62, size=(700, 3)) >> np.arange(700)[:, None] // 10
    whole = {name: noise.astype(name) for name in ["int8", "uint16", "int32", "uint32", "int64", "uint64"]}
    arrays = whole | {name: (noise % 99 / 7).astype(name) for name in ["float16", "float32", "float64"]}
    arrays["bool"] = (noise % 2 == 0) | (np.arange(700)[:, None] % 50 > 20)
    texts = [f"note {i // 3}" if i % 7 else None for i in range(700)]
    columns = {name: list(values) for name, values in arrays.items()} | {"text": texts, "label": noise[:, 0] % 5}
    coded = {f"{name}.list.element": encoding for name in arrays if name != "bool"}
    if encoding == "delta":
        coded = {f"{name}.list.element": "DELTA_BINARY_PACKED" for name in whole} | {"text": "DELTA_BYTE_ARRAY"}
    options = {} if encoding == "dictionary" else {"use_dictionary": False, "column_encoding": coded}
    options |= {"data_page_version": version, "row_group_size": 400, "write_batch_size": 500, "data_page_size": 100}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", **options)
    fields = {name: {"kind": "array", "from": name} for name in arrays} | {"text": "text", "label": "label"}
    rows = read("parquet", tmp_path, fields)
    for name, want in (arrays | {"label": columns["label"]}).items():
        assert_array_equal(rows[name], want, strict=True, err_msg=name)
    assert rows["text"].tolist() == [text or "" for text in texts]


@frameworks
def test_parquet_may_name_its_pictures(tmp_path):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    make_images(tmp_path, 3)
    table = pa.table({"path": [f"c000/{i:05}.png" for i in range(3)], "class": ["owl", "ant", "owl"]})
    pq.write_table(table.slice(0, 0), tmp_path / "0.parquet")
    pq.write_table(table, tmp_path / "1.parquet")
    rows = read("parquet", tmp_path)
    assert_array_equal(rows["image"], pictures(3))
    assert rows["label"].tolist() == [1, 0, 1]


@frameworks
@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_a_cut_tfrecord_is_a_data_error(tf, tmp_path, compression):
    path = tmp_path / "a.tfrecord"
    write_records(tf, path, [{"image": [png(picture(i))]} for i in range(9)], compression)
    os.truncate(path, path.stat().st_size - 30)
    with pytest.raises(shardfeed.DataError, match=r"a\.tfrecord.*cut short"):
        read("tfrecord", path)


@pytest.mark.parametrize("style", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
def test_tars_of_a_folder_with_labels_after_all_pictures(tmp_path, style):
    make_images(tmp_path / "in", 9)
    with tarfile.open(tmp_path / "a.tar", "w", format=style) as archive:
        archive.add(tmp_path / "in/c000", "é" * 60)
        for i in reversed(range(9)):
            (tmp_path / "label").write_text(f"{i % 4}\n")
            archive.add(tmp_path / "label", f"{'é' * 60}/{i:05}.cls")
    rows = read("webdataset", tmp_path / "a.tar")
    assert_array_equal(rows["image"], pictures(9))
    assert rows["label"].tolist() == [i % 4 for i in range(9)]


@pytest.mark.parametrize("dialect, encoding", [("excel", "utf-8-sig"), ("excel-tab", "utf-16"), ("unix", "utf-8")])
def test_manifests_of_the_csv_module(tmp_path, images, dialect, encoding):
    captions = [f'a "{i}",\n\té; b' for i in range(9)]
    with open(tmp_path / "rows.txt", "w", encoding=encoding, newline="") as file:
        table = [[images / f"c000/{i:05}.png", i % 2, captions[i]] for i in range(9)]
        csv.writer(file, dialect).writerows([["Image Path", "Class", "Caption"], *table])
    rows = read("manifest", tmp_path / "rows.txt", shuffle=True)
    assert_array_equal(rows["image"], pictures(9))
    assert (rows["label"].tolist(), rows["text"].tolist()) == ([i % 2 for i in range(9)], captions)


@frameworks
@pytest.mark.parametrize("last", [[], [{"reencode": 12}], [{"normalize": "bfloat16"}]], ids=str)
def test_tensorflow_parses_an_export(tf, tmp_path, images, last):
    ops = [{"resize": [24, 20]}, *last]
    export(tmp_path, "--shards", 3, source=images, ops=ops, drop_last=True)
    names = [f"train-{n:05}-of-00003.tfrecord" for n in range(3)]
    assert sorted(os.listdir(tmp_path / "out")) == names
    schema = {name: tf.io.FixedLenFeature([], tf.string) for name in ["image", "label", "shardfeed/key"]}
    records = [
        tf.io.parse_single_example(record, schema)
        for record in tf.data.TFRecordDataset([tmp_path / "out" / name for name in names])
    ]
    with shardfeed.Loader(source=images, ops=ops, batch_size=46, framework="tensorflow") as loader:
        want = loader.peek()
        assert tf.io.parse_tensor(records[45]["shardfeed/key"], tf.string) == loader.key(45)
    for record, image, label in zip(records, want["image"], want["label"], strict=True):
        assert tf.io.parse_tensor(record["label"], tf.int64) == label
        if "reencode" in str(last):
            jpeg = tf.io.parse_tensor(record["image"], tf.string).numpy()
            assert jpeg.endswith(b"\xff\xd9")
            assert_array_equal(tf.io.decode_jpeg(jpeg, dct_method="INTEGER_ACCURATE"), image)
        else:
            assert_array_equal(tf.io.parse_tensor(record["image"], image.dtype), image)


def every_kind(folder):
    for name, t in np.ndindex(5, 3):
        (folder / f"{name}").mkdir(exist_ok=True)
        (folder / f"{name}/{t}.png").write_bytes(png(picture(3 * name + t)))
        np.save(folder / f"{name}/{t}.npy", picture(t)[..., 0] / np.float32(7))
        (folder / f"{name}/mask.png").write_bytes(png(picture(name)[..., 0]))
        (folder / f"{name}/note.txt").write_text(f"é{name}")
        np.save(folder / f"{name}/pose.npy", np.int8([name, 2]))
    fields = {"wrist": {"kind": "image", "from": "{id}/{t}.png"}, "depth": "{id}/{t}.npy", "mask": "{id}/mask.png"}
    return {"type": "files", "path": folder, "fields": fields | {"text": "{id}/note.txt", "array": "{id}/pose.npy"}}


def with_boxes(folder):
    make_images(folder, 2)
    images = [{"id": i + 7, "file_name": f"c000/{i:05}.png"} for i in range(2)]
    objects = [{"image_id": 7, "category_id": c, "bbox": [c, 2, 4, 6], "area": 20} for c in (1, 3)]
    file = {"images": images, "annotations": objects, "categories": [{"id": c, "name": f"c{c}"} for c in (1, 3)]}
    (folder / "a.json").write_text(json.dumps(file))
    return {"type": "coco", "path": folder, "annotations": folder / "a.json"}


@pytest.mark.parametrize("last", [[], ["reencode"], ["normalize"]], ids=str)
@pytest.mark.parametrize("make", [lambda folder: make_images(folder, 23), every_kind, with_boxes])
def test_an_export_reads_back_with_no_mapping(tmp_path, make, last):
    (tmp_path / "in").mkdir()
    spec = {"source": make(tmp_path / "in"), "ops": [{"resize": [32, 32]}, *last]}
    export(tmp_path, "--shards", 2, **spec)
    rows = read("tfrecord", tmp_path / "out")
    with shardfeed.Loader(**spec, batch_size=64) as loader:
        assert list(rows["names"] or []) == list(loader.classes or [])
        for name, want in loader.peek().items():
            if name not in ("original_size", "transform", "num_boxes", "frame_index"):
                assert_array_equal(rows[name], want, strict=True, err_msg=name)


def test_a_failed_export_leaves_nothing_and_an_earlier_one_is_kept(tmp_path):
    source = make_images(tmp_path / "in", 12)
    (source / "c001/00011.png").write_bytes(b"no picture")
    assert "00011.png" in export(tmp_path, "--shards", 4, source=source, check=False).stderr
    assert os.listdir(tmp_path / "out") == []
    result = json.loads(export(tmp_path, "--json", source=source, max_bad=1).stdout)
    assert (result["records"], result["unreadable"]) == (11, 1)
    assert "earlier export" in export(tmp_path, "--shards", 2, source=source, max_bad=1, check=False).stderr
    assert_array_equal(read("tfrecord", tmp_path / "out")["image"], pictures(11))


def test_a_killed_export_leaves_no_final_name(tmp_path, images):
    spec, out = tmp_path / "train.json", tmp_path / "out"
    spec.write_text(
        json.dumps({"source": str(images), "batch_size": 1, "shuffle": True, "sampling": {"epoch_length": 10**6}})
    )
    arguments = ["shardfeed", "export", spec, "--out", out, "--shards", "9999"]
    with subprocess.Popen(arguments, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        try:
            eventually(lambda: len(list(out.glob(".*/*"))) > 2, "some files are written")
        finally:
            process.send_signal(signal.SIGKILL)
    assert list(out.glob("**/*.tfrecord")) == []
    export(tmp_path, source=images)
    assert os.listdir(out) == ["train-00000-of-00001.tfrecord"]


def test_a_shared_daemon_refuses_other_buckets(own_home, images, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("SHARDFEED_ROOT", f"s3://ours/public,{images}")
    assert epoch_fingerprints({"source": images, "batch_size": 46}, home=own_home)
    with pytest.raises(shardfeed.SpecError, match="outside.*--root s3://ours/public, /"):
        epoch_fingerprints({"source": "s3://ours/private", "batch_size": 1}, home=own_home)
