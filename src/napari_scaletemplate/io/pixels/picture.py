"""PNG, JPEG, BMP and whatever else Pillow reads."""

from pathlib import Path
from typing import Any

import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.ImageOps

from ...geometry.image import Image

_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "PPM", "JPEG2000")


def read(path: Path, keep_palette: bool) -> Image:
    """Resolution tags are ignored: in these formats they describe a print, not the specimen."""
    try:
        with PIL.Image.open(path, formats=_FORMATS) as picture:
            if _is_deep_colour(picture):
                from imagecodecs import png_decode

                pixels = png_decode(path.read_bytes())[..., :3]
            else:
                PIL.ImageOps.exif_transpose(picture, in_place=True)
                pixels = _pixels(picture, keep_palette)
    except PIL.UnidentifiedImageError as error:
        raise ValueError("this is not an image, or its start is damaged") from error
    return Image(pixels, channel_axis=-1 if pixels.ndim == 3 else None, name=str(path))


def is_stored_upright(path: str | Path) -> bool:
    """Whether the file's pixels need no turning by an EXIF orientation."""
    with PIL.Image.open(path, formats=_FORMATS) as picture:
        return picture.getexif().get(PIL.ExifTags.Base.Orientation, 1) == 1


def _is_deep_colour(picture: Any) -> bool:
    """Pillow keeps only the high byte of 16-bit colour, which a 12-bit camera hardly uses."""
    is_deep = picture.format == "PNG" and picture.tile[0][3] in ("RGB;16B", "RGBA;16B")
    return is_deep and picture.getexif().get(PIL.ExifTags.Base.Orientation, 1) == 1


def _pixels(picture: PIL.Image.Image, keep_palette: bool) -> np.ndarray:
    if picture.mode == "1":
        return np.array(picture).astype(np.uint8)
    if picture.mode.startswith(("I", "F")) or picture.mode in ("L", "RGB"):
        return np.array(picture)
    if picture.mode == "P" and keep_palette:
        return np.array(picture)
    pixels = np.array(picture if picture.mode == "LA" else picture.convert("RGBA"))
    colours, alpha = pixels[..., :-1], pixels[..., -1]
    if alpha.any():  # the colour under a transparent pixel is arbitrary
        colours[alpha == 0] = 0 if keep_palette else 255
    return colours[..., 0] if picture.mode == "LA" else colours


def write(path: Path, labels: Image) -> None:
    if labels.ndim != 2 or labels.array.itemsize > 2:
        raise ValueError("a PNG file holds only 2D labels, up to 65535")
    PIL.Image.fromarray(labels.array).save(path, "PNG")
