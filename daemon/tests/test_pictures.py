"""Picture files as Pillow, cjpeg and ffmpeg write them, read through the daemon and compared with Pillow."""

import io
import shutil
import struct
import subprocess
import warnings

import numpy as np
import pytest
from harness import PATIENCE
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps, PngImagePlugin, features

import shardfeed

pytestmark = pytest.mark.filterwarnings("ignore:Palette images")

HEIGHT, WIDTH = 43, 61  # No multiple of any block, and more than one block each way.


def photo(mode="RGB", seed=0, size=(HEIGHT, WIDTH)):
    """Smooth colours under noise, so that both the chroma filters and the entropy coders have work to do."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(256, size=(5, 7, 3), dtype=np.uint8)).resize(size[::-1], Image.BICUBIC)
    image = Image.fromarray(np.uint8(np.clip(np.asarray(coarse) + random.normal(0, 20, (*size, 3)), 0, 255)))
    extra = Image.fromarray(random.integers(256, size=size, dtype=np.uint8))
    if mode == "CMYK":
        return Image.merge(mode, [*image.split(), extra])
    image = image.quantize(200) if mode == "P" else image.convert(mode)
    if mode in ("LA", "RGBA"):
        image.putalpha(extra)
    return image


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def animated(kind, mode="RGB", **options):
    return saved(photo(mode), kind, save_all=True, append_images=[photo(mode, seed=1)], **options)


def cjpeg(options):
    file = saved(photo(), "PPM")
    return subprocess.run(["cjpeg", *options.split()], input=file, capture_output=True, check=True).stdout


def ffmpeg(folder, variants):
    """One run for all the variants, which map a file's name to its options."""
    folder.mkdir()
    photo("RGBA").save(folder / "source.png")
    outputs = [word for name, options in variants.items() for word in [*options.split(), name]]
    subprocess.run(["ffmpeg", "-v", "error", "-i", "source.png", *outputs], cwd=folder, check=True)
    return {name: (folder / name).read_bytes() for name in variants}


def load(folder, files, field="image", **spec):
    """Gives each file's row, or the reason why it is unreadable. The first file must be readable."""
    folder.mkdir(exist_ok=True)
    for number, content in enumerate(files.values()):
        (folder / f"{number:03}.jpg").write_bytes(content)
    source = {"type": "files", "path": folder, "fields": {field: "{id}.jpg"}}
    with (
        warnings.catch_warnings(record=True) as caught,
        shardfeed.Loader(
            source=folder if field == "image" else source,
            batch_size=len(files),
            max_bad=len(files),
            timeout=PATIENCE,
            **spec,
        ) as loader,
    ):
        warnings.simplefilter("always")
        (batch,) = loader
    said = [str(warning.message) for warning in caught]
    return {
        name: batch[field][i] if batch["valid"][i] else next(text for text in said if f"{i:03}.jpg" in text)
        for i, name in enumerate(files)
    }


def pillow(content, mode="RGB"):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    if image.mode.startswith("I;16"):
        image = Image.fromarray(np.uint8(np.asarray(image) >> 8))
    return np.atleast_3d(image.convert("RGB").convert(mode))


def assert_like_pillow(folder, files, unsupported=()):
    for channels, mode in [(3, "RGB"), (1, "L")]:
        wrong = {}
        for name, got in load(folder, files, channels=channels).items():
            if isinstance(got, str):
                if name not in unsupported or "unsupported" not in got:
                    wrong[name] = got
            elif name in unsupported:
                wrong[name] = "was read"
            elif error := np.abs(got.astype(int) - pillow(files[name], mode)).max():
                wrong[name] = f"is off by {error} as {mode}"
        assert not wrong, "\n".join(f"{name}: {what}" for name, what in wrong.items())


def test_jpeg_from_pillow(tmp_path):
    files = {
        f"{mode} {options}": saved(photo(mode), "JPEG", **options)
        for mode in ["RGB", "L", "CMYK"]
        for options in [
            *({"subsampling": n, "progressive": p} for n in range(3) for p in [False, True]),
            {"quality": 100, "optimize": True},
            {"quality": 1},
            {"restart_marker_blocks": 3},
            {"icc_profile": bytes(70_000), "comment": b"\xff\xd9\xff\xda"},
        ]
    }
    plain, inks = saved(photo(), "JPEG"), bytearray(saved(photo("CMYK"), "JPEG"))
    inks[inks.index(b"Adobe") + 11] = 2
    tables, scan = plain.index(b"\xff\xc4"), plain.index(b"\xff\xda")
    thumbnail = b"Exif\0\0II*\0\x08" + bytes(9) + saved(photo(size=(8, 8)), "JPEG")
    files |= {
        "YCCK": bytes(inks),
        "stored as RGB": saved(photo(), "JPEG", keep_rgb=True),
        "several pictures": animated("MPO"),
        "a thumbnail": saved(photo(), "JPEG", exif=thumbnail),
        "stray bytes": plain[:tables] + b"stray\0\xff\xff" + plain[tables:],
        "a trailer": plain + b"\xff\xd8 trailer",
        "padded with zeros": plain + bytes(5000),
        "no Huffman tables": plain[:tables] + plain[scan:],
    }
    assert_like_pillow(tmp_path, files)


@pytest.mark.skipif(not shutil.which("cjpeg"), reason="needs cjpeg")
def test_jpeg_from_cjpeg(tmp_path):
    samplings = ["1x1", "1x2", "2x1", "4x1", "1x4", "4x2", "3x1", "3x2", "2x2,2x1,1x2", "1x1,2x2,2x2"]
    codings = ["", "-progressive", "-arithmetic", "-arithmetic -progressive", "-restart 1", "-grayscale", "-rgb"]
    (tmp_path / "scans").write_text("0;\n1;\n2;\n")
    options = [f"-sample {sampling} {coding}" for sampling in samplings for coding in codings]
    options += [f"-scans {tmp_path / 'scans'}", "-quality 3"]
    assert_like_pillow(tmp_path / "set", {text: cjpeg(text) for text in options})


def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(tmp_path):
    whole = {f"{p} {mode}": saved(photo(mode), "JPEG", progressive=p) for p in [False, True] for mode in ["RGB", "L"]}
    files = {name: content[:-2] for name, content in whole.items()}
    for name, content in whole.items():
        half = content[: len(content) * 2 // 3]
        files |= {f"cut {name}": half, f"zeroed {name}": half.ljust(len(content), b"\0")}
    files["between scans"] = whole["True RGB"][: whole["True RGB"].rindex(b"\xff\xc4")]
    for name, got in load(tmp_path, files).items():
        if name in whole:
            assert_array_equal(got, pillow(whole[name]), name)
        else:
            assert "truncated JPEG" in str(got), name


def test_png_and_gif_from_pillow(tmp_path):
    files = {f"PNG {mode}": saved(photo(mode), "PNG") for mode in ["RGB", "RGBA", "L", "LA", "P", "1"]}
    files |= {f"{bits} bits": saved(photo().quantize(2**bits), "PNG", bits=bits) for bits in [1, 2, 4]}
    files |= {f"GIF {mode}": saved(photo(mode), "GIF") for mode in ["RGB", "RGBA", "L", "P", "1"]}
    files |= {
        "keyed colour": saved(photo(), "PNG", transparency=photo().getpixel((0, 0))),
        "keyed grey": saved(photo("L"), "PNG", transparency=128),
        "clear palette": saved(photo("P"), "PNG", transparency=bytes(range(200))),
        "stored": saved(photo(), "PNG", compress_level=0),
        "APNG": animated("PNG"),
        "APNG with a cover": animated("PNG", default_image=True),
        "animated GIF": animated("GIF", loop=0, comment=b"text"),
        "GIF in order": saved(photo("P"), "GIF", interlace=False),
        "clear GIF": saved(photo("P"), "GIF", transparency=3),
    }
    assert_like_pillow(tmp_path, files)


def test_webp_from_pillow(tmp_path):
    files = {
        f"{mode} {options}": saved(photo(mode), "WEBP", **options)
        for mode in ["RGB", "RGBA", "L", "P"]
        for options in [{"lossless": True}, {"quality": 5}, {"quality": 95, "method": 6}, {"icc_profile": bytes(99)}]
    }
    files |= {f"animated {m} {x}": animated("WEBP", m, lossless=x) for m in ["RGB", "RGBA"] for x in [False, True]}
    sticker = Image.new("RGBA", (WIDTH, HEIGHT))
    sticker.paste(photo(size=(20, 30)), (10, 6))
    for lossless in [False, True]:
        files[f"sticker {lossless}"] = saved(
            sticker, "WEBP", save_all=True, append_images=[photo("RGBA")], lossless=lossless
        )
    assert_like_pillow(tmp_path, files)


def test_tiff_bmp_and_netpbm_from_pillow(tmp_path):
    modes = ["RGB", "RGBA", "L", "P", "1"]
    files = {
        f"{mode} {packing}": saved(photo(mode), "TIFF", compression=packing, strip_size=1000)
        for mode in modes
        for packing in ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"]
    }
    files |= {f"fax {packing}": saved(photo("1"), "TIFF", compression=packing) for packing in ["group3", "group4"]}
    files |= {f"white is zero {mode}": saved(photo(mode), "TIFF", tiffinfo={262: 0}) for mode in "1L"}
    files |= {f"BMP {mode}": saved(photo(mode), "BMP") for mode in modes}
    files |= {f"Netpbm {mode}": saved(photo(mode), "PPM") for mode in ["RGB", "L"]}
    files |= {
        "predictor": saved(photo(), "TIFF", compression="tiff_lzw", tiffinfo={317: 2}),
        "pages": animated("TIFF"),
        "commented": saved(photo(), "PPM").replace(b"\n", b" # 1 2\r\n", 1),
    }
    refused = {mode: saved(photo(mode), "TIFF") for mode in ["CMYK", "LA", "YCbCr", "F", "I", "RGBX"]}
    refused["JPEG inside"] = saved(photo(), "TIFF", compression="jpeg")
    refused["planar"] = saved(photo(), "TIFF").replace(*(struct.pack("<HHIH", 284, 3, 1, n) for n in [1, 2]))
    refused["BigTIFF"] = saved(photo(), "TIFF", big_tiff=True)
    refused |= {kind: saved(photo(), kind) for kind in ["JPEG2000", "QOI", "ICO", "TGA"]}
    if features.check("avif"):
        refused["AVIF"] = saved(photo(), "AVIF")
    assert_like_pillow(tmp_path, files | refused, refused)


def test_files_from_ffmpeg(tmp_path):
    layouts = ["rgb24", "rgba", "rgb48be", "rgba64be", "pal8", "gray", "ya8", "gray16be", "ya16be", "monob"]
    variants = {f"{p}.png": f"-pix_fmt {p} -pred mixed" for p in layouts}
    variants |= {f"{p}_interlaced.png": f"-pix_fmt {p} -pred paeth -flags +ildct" for p in layouts[:-1]}
    variants |= {f"{p}.jpg": f"-pix_fmt {p}" for p in ["yuvj420p", "yuvj422p", "yuvj444p"]}
    variants |= {f"{p}.bmp": f"-pix_fmt {p}" for p in ["bgra", "bgr24", "pal8", "gray", "monob", "rgb8"]}
    variants |= {
        f"{p}_{packing}.tiff": f"-pix_fmt {p} -compression_algo {packing}"
        for p in ["rgb24", "rgba", "rgb48le", "rgba64le", "pal8", "gray", "gray16le", "monob", "monow"]
        for packing in ["packbits", "lzw"]
    }
    variants |= {"a.gif": "", "a.ppm": "-pix_fmt rgb24", "a.pgm": "-pix_fmt gray"}
    refused = {
        "565.bmp": "-pix_fmt rgb565le",
        "yuv.tiff": "-pix_fmt yuv420p",
        "lossless.jpg": "-c:v ljpeg -pix_fmt bgr24",
        "ls.jpg": "-c:v jpegls -pix_fmt rgb24",
    }
    assert_like_pillow(tmp_path / "set", ffmpeg(tmp_path / "made", variants | refused), refused)


@pytest.mark.parametrize("orientations", [(0, 1, 2, 3, 4, 9), (5, 6, 7, 8)], ids=["landscape", "portrait"])
def test_orientation(tmp_path, orientations):
    files = {}
    for number in orientations:
        exif, text = Image.Exif(), PngImagePlugin.PngInfo()
        exif[0x112] = number
        raw = exif.tobytes()
        text.add_text("Raw profile type exif", f"\nexif\n{len(raw)}\n{raw.hex()}\n", zip=number % 2)
        files |= {
            f"{kind} {mode} {number}": saved(photo(mode), kind, exif=raw)
            for kind in ["JPEG", "PNG", "WEBP"]
            for mode in ["RGB", "L"]
        }
        files[f"TIFF {number}"] = saved(photo(), "TIFF", exif=exif)
        files[f"text {number}"] = saved(photo(), "PNG", pnginfo=text)
        files[f"XMP {number}"] = saved(photo(), "JPEG", xmp=f'<x tiff:Orientation="{number}"/>'.encode())
    assert_like_pillow(tmp_path, files)


@pytest.mark.parametrize(("first", "mode"), [("L", "L"), ("LA", "L"), ("P", "RGB"), ("RGBA", "RGB")])
def test_channels_0_follows_the_first_file(tmp_path, first, mode):
    files = {"first": saved(photo(first), "PNG"), "grey": saved(photo("L"), "JPEG"), "colour": saved(photo(), "JPEG")}
    for name, got in load(tmp_path, files, channels=0).items():
        assert_array_equal(got, pillow(files[name], mode), name, strict=True)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_masks_keep_their_stored_numbers(tmp_path):
    images = {kind: photo("P") for kind in ["PNG", "TIFF", "BMP"]}
    files = {kind: saved(image, kind) for kind, image in images.items()}
    want = np.asarray(photo("P"))
    files |= {
        "GIF": saved(photo("P"), "GIF", optimize=False),
        "grey": saved(Image.fromarray(want), "PNG"),
        "grey as RGB": saved(Image.fromarray(want).convert("RGB"), "WEBP", lossless=True),
        "array": npy(np.asfortranarray(want)),
    }
    for name, got in load(tmp_path, files, "mask").items():
        assert_array_equal(got, want, name, strict=True)


def test_depth_keeps_all_16_bits(tmp_path):
    want = np.random.default_rng(0).integers(1 << 16, size=(HEIGHT, WIDTH), dtype=np.uint16)
    files = {kind: saved(Image.fromarray(want), kind) for kind in ["PNG", "TIFF", "PPM"]}
    files |= {dtype: npy(want.astype(dtype)) for dtype in ["<u2", ">u2", ">f4", "<f8", "<i8"]}
    for name, got in load(tmp_path, files, "depth").items():
        assert_array_equal(got, np.float32(want), name, strict=True)


def test_a_matte_is_the_alpha_of_a_cutout_or_else_its_grey(tmp_path):
    alpha = photo("RGBA").getchannel("A")
    indexed = alpha.convert("P")
    indexed.putpalette(bytes([9, 99, 199] * 256))
    files = {
        "grey": saved(alpha, "PNG"),
        "opaque": saved(alpha.convert("RGBA"), "PNG"),
        "cutout": saved(photo("RGBA"), "PNG"),
        "lossy cutout": saved(photo("RGBA"), "WEBP"),
        "indexed cutout": saved(indexed, "PNG", transparency=bytes(range(255))),
        "deep": saved(Image.fromarray(np.uint16(alpha) * 257), "PNG"),
        "floats": npy(np.asarray(alpha) / 255),
    }
    for name, got in load(tmp_path, files, "matte").items():
        assert_allclose(got, np.asarray(alpha) / 255, atol=1e-7, err_msg=name)


@pytest.mark.parametrize(("mode", "quality"), [("RGB", 95), ("RGB", 10), ("RGB", 100), ("L", 75)])
@pytest.mark.parametrize("size", [(HEIGHT, WIDTH), (3, 4), (97, 130)])
def test_reencode_equals_pillows_whole_and_cropped(tmp_path, mode, quality, size):
    image = photo(mode, size=size)
    want = pillow(saved(image, "JPEG", quality=quality, **({"subsampling": 2} if mode == "RGB" else {})), mode)
    files, ops = {"a": saved(image, "PNG")}, [{"reencode": quality}]
    assert_array_equal(load(tmp_path, files, ops=ops, channels=0)["a"], want)
    # A random crop is made after the cache, where only its own blocks are decoded.
    crop = (size[0] // 3, size[1] // 2)
    got = load(tmp_path, files, ops=[*ops, {"random_crop": crop}], channels=0)["a"]
    assert (np.lib.stride_tricks.sliding_window_view(want, got.shape) == got).all(axis=(3, 4, 5)).any()
