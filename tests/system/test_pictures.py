"""Image ports, from files with `aneb run` and from Pillow's images with predict()."""

import struct
import subprocess
import sys
import zlib

import interface_writer as iw
import numpy as np
import package_writer as pw
import pytest
from binding import import_aneb
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

aneb = import_aneb()

HEIGHT, WIDTH = 6, 10
NOISE = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 4), np.uint8)
PHOTO = Image.fromarray(NOISE[..., :3])
DEEP = NOISE[..., 0].astype(np.uint16) << 8 | NOISE[..., 1]


def echo(home, color, gives=None, sizes=None):
    """Its output `levels` is its input's tensor, and `copy` is the image `levels * 1.5 - 20.25`."""
    channels = 3 if color in ("rgb", "bgr") else 1
    kind = pw.tensor_type(pw.FP32, [1, channels, *([None] * 2 if sizes else [HEIGHT, WIDTH])])
    described = iw.description(
        {"image": iw.image(color, HEIGHT, WIDTH, sizes)},
        {"levels": iw.array(), "copy": iw.image(gives or color, HEIGHT, WIDTH)},
    )
    operations = [
        pw.operation("relu", {"levels": kind}, x="image"),
        pw.operation("mul", {"bright": kind}, x="image", y=pw.floats([1.5], [])),
        pw.operation("sub", {"copy": kind}, x="bright", y=pw.floats([20.25], [])),
    ]
    function = pw.function({"image": kind}, operations, ["levels", "copy"])
    return pw.write_package(home / f"{color}.mlpackage", iw.program(described, function))


def run(daemon, model, picture, *options):
    daemon.aneb("run", model, "-i", f"image={picture}", "-o", daemon.home / "out", *options)
    return np.load(daemon.home / "out" / "levels.npy")


def refusal(daemon, model, picture, *options):
    return daemon.aneb("run", model, "-i", f"image={picture}", *options, status=1).stderr


def planes(rgb, color):
    """The tensor for pixels of [height, width, RGB]."""
    if color.startswith("gray"):
        return (rgb @ [0.299, 0.587, 0.114])[None, None]
    return np.stack([rgb[..., "rgb".index(letter)] for letter in color])[None]


def png(width, height, depth, kind, rows=b""):
    """Pillow writes neither 16-bit colour nor a size that it has no pixels for."""
    header = struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, 0)
    chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks
    )


def pngs(home):
    """Each file with its pixels."""
    palette = Image.fromarray(NOISE[..., 0] % 16)
    palette.putpalette(NOISE.ravel()[:48])
    palette.info["transparency"] = bytes(range(16))
    colours = NOISE.ravel()[:48].reshape(16, 3)
    gray = NOISE[..., :1].repeat(3, axis=2)
    for name, image, pixels in [
        ("rgb", PHOTO, NOISE[..., :3]),
        ("rgba", Image.fromarray(NOISE), NOISE[..., :3]),
        ("gray", Image.fromarray(NOISE[..., 0]), gray),
        ("gray-alpha", Image.fromarray(NOISE[..., :2]), gray),
        ("bits", Image.fromarray(NOISE[..., 0] > 127), (gray > 127) * 255),
        ("palette", palette, colours[NOISE[..., 0] % 16]),
        ("deep", Image.fromarray(DEEP), DEEP[..., None].repeat(3, axis=2) / 257),
    ]:
        image.save(home / f"{name}.png")
        yield home / f"{name}.png", pixels
    rows = b"".join(b"\0" + (row * np.uint16(257)).astype(">u2").tobytes() for row in NOISE)
    (home / "deep-rgba.png").write_bytes(png(WIDTH, HEIGHT, 16, 6, rows))
    yield home / "deep-rgba.png", NOISE[..., :3]


@pytest.mark.cpu_only
@pytest.mark.parametrize("color", iw.COLORS)
def test_every_kind_of_png_reaches_the_port_in_its_colour_order(daemon, home, color):
    path = echo(home, color)
    model = aneb.load(path)
    rounding = 1e-3 if color == "gray_float" else 0.501
    for file, pixels in pngs(home):
        expected = planes(pixels, color)
        with Image.open(file) as image:
            found = model.predict({"image": image})["levels"]
        assert_allclose(found, expected, atol=rounding, err_msg=file.name)
        assert_allclose(run(daemon, path, file), expected, atol=rounding, err_msg=file.name)


@pytest.mark.cpu_only
def test_a_photo_is_turned_as_its_exif_says(daemon, home):
    model = echo(home, "rgb")
    exif = Image.Exif()
    for number, name in [*((number, "a.jpg") for number in range(1, 9)), (6, "a.png")]:
        exif[0x112], exif.endian = number, "<>"[number % 2]
        stored = PHOTO.transpose(Image.Transpose.TRANSPOSE) if number > 4 else PHOTO
        stored.save(home / name, exif=exif.tobytes(), subsampling=0, progressive=number == 2)
        with Image.open(home / name) as image:
            expected = planes(np.asarray(ImageOps.exif_transpose(image)), "rgb")
        assert_allclose(run(daemon, model, home / name), expected, atol=2, err_msg=f"{number}")
    PHOTO.convert("L").save(home / "gray.jpg")
    with Image.open(home / "gray.jpg") as image:
        assert_allclose(run(daemon, model, home / "gray.jpg")[0], [np.asarray(image)] * 3, atol=2)


@pytest.mark.cpu_only
def test_a_picture_is_resized_only_when_asked(daemon, home):
    path = echo(home, "rgb")
    for size in (37, 23), (4, 3), (WIDTH, 50):
        image = Image.fromarray(np.random.default_rng(1).integers(0, 256, (*size[::-1], 3), "u1"))
        image.save(home / "a.png")
        cause = f"it is {size[0]}x{size[1]} pixels, not 10x6; give --resize"
        assert cause in refusal(daemon, path, home / "a.png")
        expected = np.asarray(image.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR))
        found = run(daemon, path, home / "a.png", "--resize")
        assert_allclose(found, planes(expected, "rgb"), atol=1)
    with pytest.raises(aneb.InvalidArgument, match=r"is 10x50; pass image.resize\(\(10, 6\)\)"):
        aneb.load(path).predict({"image": image})


@pytest.mark.cpu_only
def test_a_flexible_image_takes_the_pictures_size(daemon, home):
    path = echo(home, "rgb", sizes=(4, 12))
    image = PHOTO.crop((0, 0, 7, 5))
    image.save(home / "a.png")
    expected = planes(NOISE[:5, :7], "rgb")
    assert_array_equal(run(daemon, path, home / "a.png"), expected)
    assert_array_equal(aneb.load(path).predict({"image": image})["levels"], expected)
    assert run(daemon, path, home / "a.png", "--resize").shape == (1, 3, HEIGHT, WIDTH)
    stretched = run(daemon, path, home / "a.png", "--resize", "--shape", "image=1x3x4x9")
    assert stretched.shape == (1, 3, 4, 9)
    PHOTO.resize((13, 5)).save(home / "a.png")
    assert "takes the shape [1, 3, 4..12, 4..12]" in refusal(daemon, path, home / "a.png")


@pytest.mark.cpu_only
def test_a_bad_picture_is_refused_with_its_cure_before_any_compile(daemon, home):
    model = echo(home, "rgb")
    PHOTO.save(home / "a.jpg")
    PHOTO.save(home / "a.png")
    PHOTO.convert("CMYK").save(home / "print.jpg")
    jpeg = (home / "a.jpg").read_bytes()
    vast = jpeg.replace(struct.pack(">BHH", 8, HEIGHT, WIDTH), struct.pack(">BHH", 8, 65000, 65000))
    for data, cause in [
        (png(2**31 - 1, 2**31 - 1, 16, 6), "scale it down first"),
        (png(2**31 - 1, 1, 16, 6), "scale it down first"),
        (vast, "65000x65000 pixels, and the most is 100 million"),
        ((home / "a.png").read_bytes()[:-60], "not a whole PNG"),
        (jpeg[:-30], "cannot be read as a JPEG"),
        (b"\xff\x00", "cannot be read as a JPEG"),
        ((home / "print.jpg").read_bytes(), "save it again, in RGB"),
    ]:
        (home / "bad").write_bytes(data)
        assert cause in refusal(daemon, model, home / "bad", "--resize")
    kind = pw.tensor_type(pw.FP32, [1, 3, HEIGHT, WIDTH])
    function = pw.function({"image": kind}, [pw.operation("relu", {"y": kind}, x="image")], "y")
    plain = pw.write_package(home / "plain.mlpackage", pw.model({"main": function}))
    assert "with coremltools.ImageType" in refusal(daemon, plain, home / "a.png")
    assert daemon.status()["models"] == []
    (home / "bad").write_bytes(png(9000, 9000, 8, 2))
    with Image.open(home / "bad") as image, pytest.raises(aneb.InvalidArgument, match="9000x9000"):
        aneb.load(model).predict({"image": image})


@pytest.mark.parametrize(("color", "gives"), [("rgb", "rgb"), ("rgb", "bgr"), ("gray", "gray")])
def test_an_image_output_is_a_picture_again(daemon, home, color, gives):
    path = echo(home, color, gives)
    source = PHOTO if color == "rgb" else PHOTO.convert("L")
    expected = np.rint(np.asarray(source) * 1.5 - 20.25).clip(0, 255)
    expected = expected[..., ::-1] if gives == "bgr" else expected
    source.save(home / "a.png")
    report = daemon.aneb_json("run", path, "-i", f"image={home}/a.png", "-o", home / "out")
    assert [each.get("picture") for each in report["outputs"]] == [None, f"{home}/out/copy.png"]
    with Image.open(home / "out/copy.png") as image:
        assert_array_equal(image, expected)
    found = aneb.load(path).predict({"image": source})["copy"]
    assert found.mode == {"rgb": "RGBA", "gray": "L"}[color]
    assert_array_equal(found.convert(source.mode), expected)


@pytest.mark.cpu_only
def test_arrays_stand_for_pictures_without_pillow(daemon, home):
    script = f"""
import sys; sys.modules["PIL"] = None
import aneb, numpy
pixels = numpy.full(({HEIGHT}, {WIDTH}, 3), [40, 100, 200], "u1")
result = aneb.load(sys.argv[1]).predict({{"image": pixels}})
print(result["levels"][0, :, 0, 0].tolist(), result["copy"][0, 0].tolist())"""
    output = subprocess.check_output([sys.executable, "-c", script, echo(home, "bgr")], text=True)
    assert output == "[200.0, 100.0, 40.0] [40, 130, 255, 255]\n"
