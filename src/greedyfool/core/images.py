"""Turn files, PIL images and arrays into 8-bit pixels, and pixels into files."""

import io
import os
import warnings
from typing import Any, TypeAlias

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from greedyfool.core.arrays import Array, Pixels, to_pixels
from greedyfool.core.errors import ImageError, one_line

ImageLike: TypeAlias = Array | Image.Image | str | os.PathLike[str]

MAX_PIXELS = 100_000_000
SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".bmp", ".tif", ".tiff"})
_FORMATS = ["PNG", "JPEG", "WEBP", "BMP", "TIFF"]


def read_image(source: ImageLike) -> Pixels:
    """An upright uint8 HWC image with one channel (grey) or three (RGB)."""
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, Image.Image):
        return _from_pil(source)
    if not isinstance(source, str | os.PathLike):
        raise ImageError(f"an image is a uint8 array, a PIL image or a path, not a {type(source).__name__}")
    try:
        # Pillow's own size warning starts below our limit.
        quiet = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
        with quiet, Image.open(source, formats=_FORMATS) as image:
            return _from_pil(image)
    except FileNotFoundError as error:
        raise ImageError(f"{source}: no such file") from error
    except UnidentifiedImageError as error:
        raise ImageError(f"{source}: not a PNG, JPEG, WebP, BMP or TIFF image") from error
    except Image.DecompressionBombError as error:
        raise ImageError(f"{source}: larger than the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except ImageError as error:
        raise ImageError(f"{source}: {error}") from error
    except Exception as error:  # each decoder has exceptions of its own for a damaged file
        raise ImageError(f"{source}: cannot be read ({one_line(error)})") from error


def _check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise ImageError(f"{width} × {height} is larger than the limit of {MAX_PIXELS // 10**6} megapixels")
    if height * width == 0:
        raise ImageError("the image has no pixels")


def _from_array(array: Array) -> Pixels:
    if array.dtype != np.uint8:
        raise ImageError(f"an image array must be uint8 from 0 to 255, not {array.dtype}")
    if array.ndim not in (2, 3) or np.atleast_3d(array).shape[2] not in (1, 3, 4):
        raise ImageError(f"an image array is height × width × channels (1, 3 or 4), not {array.shape}")
    _check_size(*array.shape[:2])
    pixels = np.atleast_3d(array)
    return _from_pil(Image.fromarray(pixels)) if pixels.shape[2] == 4 else np.ascontiguousarray(pixels)


def _from_pil(image: Image.Image) -> Pixels:
    _check_size(image.height, image.width)
    if image.getexif().get(0x0112, 1) != 1:  # transposing copies the image even when it is upright
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":
        # Pillow's conversion would clip these at 255, not scale them.
        levels, top = np.atleast_3d(np.asarray(image, np.float32)), 1 if image.mode == "F" else 65535
        if not (levels.min() >= 0 and levels.max() <= top):
            raise ImageError(f"its values lie outside 0 to {top}; convert it to 8 bits")
        return to_pixels(levels * np.float32(255 / top))
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return _pixels_of(image if image.mode == mode else image.convert(mode))


def _pixels_of(image: Image.Image) -> Pixels:
    return np.atleast_3d(np.asarray(image))


def to_pil(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def with_channels(pixels: Pixels, channels: int | None) -> Pixels:
    """Grey to colour or back. `None` leaves the image as it is."""
    if channels in (None, pixels.shape[2]):
        return pixels
    return _pixels_of(to_pil(pixels).convert("L" if channels == 1 else "RGB"))


def resize(pixels: Pixels, size: tuple[int, int], resample: int = Image.Resampling.BICUBIC) -> Pixels:
    """Scale to `size`, which is height and width."""
    return pixels if pixels.shape[:2] == size else _pixels_of(to_pil(pixels).resize(size[::-1], resample))


def encode(pixels: Pixels, file_format: str = "PNG", **options: Any) -> bytes:
    buffer = io.BytesIO()
    to_pil(pixels).save(buffer, file_format, **options)
    return buffer.getvalue()


def through_jpeg(pixels: Pixels, quality: int) -> Pixels:
    """What is read back after saving as JPEG."""
    return _pixels_of(Image.open(io.BytesIO(encode(pixels, "JPEG", quality=quality))))


def magnified_difference(benign: Pixels, changed: Pixels) -> tuple[Pixels, int]:
    """The change on mid-grey, and the whole factor that makes it easy to see. Lone pixels of a photo become dots."""
    change = changed.astype(np.int16) - benign
    sizes = np.abs(change[change != 0])
    factor = max(2, int(127 / np.median(sizes))) if sizes.size else 1
    if max(change.shape) > 96 and sizes.size < change.size / 200:
        change = _as_dots(change)
    return to_pixels(128 + factor * change.astype(np.int32)), factor


def _as_dots(change: Array) -> Array:
    """Each changed pixel also fills its unchanged neighbours, so that it survives in a thumbnail."""
    dots = np.pad(change, ((1, 1), (1, 1), (0, 0)))
    rows, columns = np.nonzero(change.any(axis=2))
    for down, across in [*np.ndindex(3, 3), (1, 1)]:
        dots[rows + down, columns + across] = change[rows, columns]
    return dots[1:-1, 1:-1]
