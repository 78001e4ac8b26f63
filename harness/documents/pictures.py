"""A picture, decoded to prove it whole, and written again as a PNG or JPEG that model APIs accept."""

from base64 import b64encode
from io import BytesIO
from typing import Any

from PIL import Image, ImageOps, UnidentifiedImageError

from harness import limits
from harness.documents.extract import UnreadableDocument

_PIXELS = 64_000_000
_SIDE = 1568
_BYTES = limits.MB


def read(data: bytes) -> dict[str, Any]:
    Image.MAX_IMAGE_PIXELS = None  # ours is the limit
    try:
        original = Image.open(BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"])
    except UnidentifiedImageError:
        raise UnreadableDocument("it is not a PNG, JPEG, GIF or WebP picture") from None
    if original.width * original.height > _PIXELS:
        raise UnreadableDocument(f"at {original.width:,} by {original.height:,} pixels it is too large")
    is_photo = original.format in ("JPEG", "MPO")
    animated = not is_photo and getattr(original, "is_animated", False)
    left_out = ["all frames but the first"] if animated else []
    ImageOps.exif_transpose(original, in_place=True)
    width, height = original.size
    if max(width, height) > 2 * _SIDE:
        left_out.append(f"the fine detail of its {width:,} by {height:,} pixels")
    has_16_bits = original.mode.startswith("I")
    image = original.point(lambda value: value / 256) if has_16_bits else original
    image = image.convert("RGBA")
    image.thumbnail((_SIDE, _SIDE), Image.Resampling.LANCZOS)
    media_type, encoded = _encoded(_opaque(image), is_photo)
    picture = {"media_type": media_type, "data": b64encode(encoded).decode(), "left_out": left_out}
    return picture | {"width": width, "height": height}


def _opaque(image: Image.Image) -> Image.Image:
    """The image on white, or on black if it would vanish there. APIs differ in what they put behind it."""
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    if any(on_white.convert("L").histogram()[:240]):
        return on_white
    return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image).convert("RGB")


def _encoded(image: Image.Image, is_photo: bool) -> tuple[str, bytes]:
    if not is_photo:
        image.save(stream := BytesIO(), "PNG")
        if stream.tell() <= _BYTES:
            return "image/png", stream.getvalue()
    for quality in (90, 75, 50, 20):
        image.save(stream := BytesIO(), "JPEG", quality=quality)
        if stream.tell() <= _BYTES:
            break
    return "image/jpeg", stream.getvalue()
