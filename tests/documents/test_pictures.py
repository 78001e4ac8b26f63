"""Pictures are verified, and sent as any model API takes them."""

import random
from base64 import b64decode
from io import BytesIO

import pytest
from PIL import Image

from harness.documents import pictures
from harness.documents.extract import UnreadableDocument
from tests.documents.samples import image, saved


def sent(data):
    found = pictures.read(data)
    return Image.open(BytesIO(b64decode(found["data"]))), found


@pytest.mark.parametrize(
    ("given", "made"), [("PNG", "PNG"), ("GIF", "PNG"), ("WEBP", "PNG"), ("JPEG", "JPEG")]
)
def test_each_format_becomes_one_that_every_server_takes(given, made):
    picture, found = sent(image(format=given))
    assert (picture.format, picture.size, found["media_type"]) == (made, (40, 30), f"image/{made.lower()}")


def test_a_tall_picture_is_scaled_and_the_loss_named():
    picture, found = sent(image((100, 6272)))
    assert (picture.size, found["height"]) == ((25, 1568), 6272)
    assert found["left_out"] == ["the fine detail of its 100 by 6,272 pixels"]


@pytest.mark.slow
def test_noise_fits_the_size_limit():
    noise = Image.frombytes("RGB", (1568, 1568), random.Random(1).randbytes(3 * 1568**2))
    assert len(b64decode(pictures.read(saved(noise, "PNG"))["data"])) <= 2**20


@pytest.mark.parametrize(("ink", "paper"), [("black", 255), ("white", 0)])
def test_a_transparent_picture_gets_a_background_that_shows_it(ink, paper):
    logo = Image.new("RGBA", (9, 9))
    logo.paste(ink, (3, 3, 6, 6))
    assert sent(saved(logo, "PNG"))[0].getpixel((0, 0)) == (paper,) * 3


def test_rotation_depth_and_frames():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert sent(image(format="JPEG", exif=exif))[0].size == (30, 40)
    assert sent(image(mode="I;16", colour=32768))[0].getpixel((0, 0)) == (128,) * 3
    film = image(format="GIF", save_all=True, append_images=[Image.new("RGB", (40, 30), "blue")])
    assert sent(film)[1]["left_out"] == ["all frames but the first"]


def test_other_formats_and_huge_pictures_are_refused_undecoded():
    with pytest.raises(UnreadableDocument, match="not a PNG"):
        pictures.read(image(format="TIFF"))
    with pytest.raises(UnreadableDocument, match="65,535 by 65,535 pixels"):
        pictures.read(image(format="GIF")[:6] + b"\xff" * 4 + image(format="GIF")[10:])
