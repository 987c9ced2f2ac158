"""Still pictures, and the geometry of a `View`, which video frames share."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from shotseek.errors import MediaError
from shotseek.media.listing import STILL_SUFFIXES, open_plain_file
from shotseek.records import Pixels, View

MAX_PIXELS = 8192 * 8192
THUMBNAIL = View(256, 256, "inside", resample="bilinear")

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"mif1")
# Pillow's readers have no error in common.
_DAMAGE = (OSError, ValueError, SyntaxError, IndexError, EOFError, RuntimeError, struct.error)


def check_size(width: int, height: int, name: object) -> None:
    """Refuse a picture so large that decoding it could exhaust memory."""
    if width * height > MAX_PIXELS:
        raise MediaError(
            f"{name} is {width}x{height}, over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
        )


def scaled_size(width: float, height: float, view: View) -> tuple[int, int]:
    """Return the size to which a picture is scaled for `view`, before any cropping."""
    if view.fit == "stretch":
        return view.width, view.height
    if view.fit == "inside":
        scale = min(view.height / min(width, height), view.width / max(width, height))
        return max(round(width * scale), 1), max(round(height * scale), 1)
    scale = view.zoom * max(view.width / width, view.height / height)
    # Rounded down, as torchvision and transformers do.
    size = max(int(width * scale + 1e-6), view.width), max(int(height * scale + 1e-6), view.height)
    check_size(*size, f"A {width:.0f}x{height:.0f} picture, scaled for the model,")
    return size


def crop(pixels: Pixels, view: View) -> Pixels:
    """Return what `view` keeps of a picture of `scaled_size`, as an array of its own."""
    if view.fit == "crop":
        top, left = (pixels.shape[0] - view.height) // 2, (pixels.shape[1] - view.width) // 2
        pixels = pixels[top : top + view.height, left : left + view.width]
    return pixels.copy()


def fit(image: Image.Image | Pixels, view: View) -> Pixels:
    """Bring an upright picture into the shape that a model wants."""
    picture = _to_rgb(image if isinstance(image, Image.Image) else Image.fromarray(image))
    scaled = picture.resize(scaled_size(*picture.size, view), Image.Resampling[view.resample.upper()])
    return crop(np.asarray(scaled), view)


def read_image(path: Path) -> Pixels:
    """Read a picture file, upright as its EXIF data says."""
    with _open_image(path, _FORMATS) as image:
        check_size(*image.size, path)
        return np.array(_to_rgb(ImageOps.exif_transpose(image)))


def is_still(path: Path) -> bool:
    """Tell whether a file is for `read_image`. An animated GIF or PNG is a video."""
    if path.suffix.lower() not in STILL_SUFFIXES:
        return False
    try:
        with _open_image(path, ("GIF", "PNG")) as image:
            return not getattr(image, "is_animated", False)
    except MediaError:
        return True


def refuse_heic(file: BinaryIO, path: Path) -> None:
    """FFmpeg opens a HEIC picture as loose tiles, and PyAV does not give their places."""
    file.seek(0)
    head = file.read(12)
    file.seek(0)
    if head[4:8] == b"ftyp" and head[8:] in _HEIC_BRANDS:
        raise MediaError(f"{path} is a HEIC picture, which shotseek cannot read. Export it as JPEG.")


@contextmanager
def _open_image(path: Path, formats: tuple[str, ...]) -> Iterator[Image.Image]:
    with open_plain_file(path) as file, warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", module=r"PIL\."
        )  # of odd EXIF data, and of a size past our own limit
        try:
            yield Image.open(file, formats=formats)
        except UnidentifiedImageError as error:
            refuse_heic(file, path)
            raise MediaError(f"{path} is not a picture in one of {', '.join(formats)}.") from error
        except (*_DAMAGE, Image.DecompressionBombError) as error:
            raise MediaError(f"Cannot decode {path}: {error}") from error


def to_jpeg(pixels: Pixels) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=70)
    return buffer.getvalue()


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # Pillow would clip these to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):  # and these, which state no range, to white or black
        levels = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        white = max(levels.max(), 255) if levels.max() > 1 else 1
        image = Image.fromarray(np.rint(levels / white * 255).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert(
            "RGB"
        )
    return image.convert("RGB")
