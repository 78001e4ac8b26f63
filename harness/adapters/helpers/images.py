"""A judge's pictures as files, for the CLIs that take them by path."""

from collections.abc import Sequence
from pathlib import Path

from harness.adapters.protocol import Image


def write_images(folder: Path, images: Sequence[Image]) -> list[Path]:
    """Write the pictures under names that sort in their order."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, image in enumerate(images, 1):
        paths.append(path := folder / f"picture-{number:03}.{image.media_type.removeprefix('image/')}")
        path.write_bytes(image.data)
    return paths
