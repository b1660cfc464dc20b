"""The one way that pictures are read and written, and scaled for a model."""

import math
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from scd_edge.errors import InputError, ShapeError
from scd_edge.io.files import existing_file

ImageLike = str | os.PathLike[str] | np.ndarray | Image.Image

IMAGE_SUFFIX = re.compile(
    r"\.(jpe?g|jfif|png|bmp|gif|webp|avif|hei[cf]|hif|tiff?|p[gp]m)", re.IGNORECASE
)
WORKING_SIDE = 512
SIDE_STEP = 32
MAX_PIXELS = 256_000_000  # phones go up to 200 million
MIN_SIDE, MAX_SIDE = 64, 4096
# 4:3 and 16:9 may be one view, stretched. Portrait and landscape cannot be.
MAX_ASPECT_MISMATCH = 1.5
ORIENTATION = ExifTags.Base.Orientation
TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Photo(NamedTuple):
    rgb: np.ndarray  # upright uint8 (height, width, 3); black where it is transparent
    size_wh: tuple[int, int]  # its true size, which may be more than was decoded
    transparent: np.ndarray | None = None  # bool, at the size of `rgb`


def read_rgb(image: ImageLike) -> np.ndarray:
    return read_photo(image).rgb


def read_photo(image: ImageLike, side: int | None = None) -> Photo:
    """A JPEG file is decoded only as finely as a model's `side` needs."""
    if isinstance(image, np.ndarray):
        return Photo(_checked(image), size_of(image))
    if isinstance(image, Image.Image):
        with _explained(image):
            return _decoded(image)
    if not isinstance(image, str | os.PathLike):
        raise InputError(
            f"got {type(image).__name__} for an image; give a path, an RGB array or a PIL image"
        )
    with open_image(image) as opened:
        width, height = opened.size
        if side and opened.format in ("JPEG", "MPO"):
            opened.draft(None, working_size(opened.size, side))
        is_reduced, photo = opened.size != (width, height), _decoded(opened)
        if not is_reduced:
            return photo
        is_sideways = _tags(opened).get(ORIENTATION) in range(5, 9)
        return photo._replace(size_wh=(height, width) if is_sideways else (width, height))


def read_exif(path: Path, directory: ExifTags.IFD) -> dict[int, Any]:
    with open_image(path) as image:
        return _tags(image, directory)


@contextmanager
def open_image(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    """Whatever is wrong with the file, now or in decoding it, is an InputError."""
    _set_up_pillow()
    # Given a name, Pillow maps an uncompressed TIFF into memory, and garbles one that is sideways.
    with _explained(path), existing_file(path).open("rb") as file, Image.open(file) as image:
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


def encoded(image: np.ndarray, suffix: str, jpeg_quality: int = 95) -> bytes:
    """An RGB or grey array as the content of a .png or .jpg file."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    options = [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality] if suffix == ".jpg" else []
    is_written, content = cv2.imencode(suffix, pixels, options)
    if not is_written:
        raise InputError(f"a picture of {size_of(image)} does not fit in a {suffix}; scale it down")
    return content.tobytes()


def list_images(folder: Path) -> list[Path]:
    """List a folder's pictures, frame2 before frame10, without hidden and stray files."""
    paths = [
        path
        for path in folder.iterdir()
        if IMAGE_SUFFIX.fullmatch(path.suffix)
        and not path.name.startswith(".")
        and not path.is_dir()
    ]
    return sorted(paths, key=_natural_order)


def working_size(size_wh: tuple[int, int], side: int = WORKING_SIDE) -> tuple[int, int]:
    """The size a model sees: the area of side x side, the same shape, in multiples of 32."""
    width, height = size_wh
    scale = side / math.sqrt(width * height)

    def snapped(length: int) -> int:
        return min(MAX_SIDE, max(MIN_SIDE, round(length * scale / SIDE_STEP) * SIDE_STEP))

    return snapped(width), snapped(height)


def size_of(image: np.ndarray) -> tuple[int, int]:
    """Width, then height."""
    return image.shape[1], image.shape[0]


def require_same_shape(one_wh: tuple[int, int], other_wh: tuple[int, int]) -> None:
    mismatch = (one_wh[0] / one_wh[1]) / (other_wh[0] / other_wh[1])
    if max(mismatch, 1 / mismatch) > MAX_ASPECT_MISMATCH:
        raise ShapeError(
            "the images are {}x{} and {}x{}, so they cannot show the same view; "
            "rotate or crop one to match".format(*one_wh, *other_wh)
        )


def resize(image: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    """Scale without aliasing."""
    # Exact halving then one bilinear step is several times faster than INTER_AREA at any ratio.
    while image.shape[1] >= 2 * size_wh[0] and image.shape[0] >= 2 * size_wh[1]:
        even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
        image = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if size_of(image) == size_wh:
        return image
    return cv2.resize(image, size_wh, interpolation=cv2.INTER_LINEAR)


@cache
def _set_up_pillow() -> None:
    if Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    with suppress(ModuleNotFoundError):
        from pillow_heif import register_heif_opener

        register_heif_opener()


@contextmanager
def _explained(name: object) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise InputError(
            f"{name} is not a readable image; save it as JPEG or PNG, "
            "or for HEIC run: pip install pillow-heif"
        ) from None
    except Image.DecompressionBombError:
        raise InputError(
            f"{name} has over {MAX_PIXELS // 10**6} megapixels; scale it down first"
        ) from None
    except PermissionError:
        raise InputError(f"{name} may not be read; check its permissions") from None
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, struct.error) as error:
        raise InputError(f"{name} is cut off or damaged ({error}); copy it again") from None


def _tags(image: Image.Image, directory: ExifTags.IFD | None = None) -> dict[int, Any]:
    """Damaged EXIF counts as none."""
    try:
        # Not image.getexif(): for a PNG that decodes the whole picture.
        exif = Image.Image.getexif(image)
        return exif.get_ifd(directory) if directory else {ORIENTATION: exif.get(ORIENTATION)}
    except (struct.error, SyntaxError, ValueError, TypeError, OSError):
        return {}


def _decoded(image: Image.Image) -> Photo:
    image.load()  # which turns a TIFF upright, and takes its tag away
    turn = TURNS.get(_tags(image).get(ORIENTATION))
    upright, transparent = image if turn is None else image.transpose(turn), None
    if upright.mode[0] in "IF":
        deep = np.asarray(upright)
        rgb = cv2.cvtColor(_eight_bit(deep), cv2.COLOR_GRAY2RGB)
        transparent = deep == upright.info.get("transparency", math.nan)
    elif upright.has_transparency_data:
        rgba = np.asarray(upright if upright.mode == "RGBA" else upright.convert("RGBA"))
        rgb, transparent = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), rgba[..., 3] < 128
    else:
        rgb = np.asarray(upright if upright.mode == "RGB" else upright.convert("RGB"))
    if transparent is None or not transparent.any():
        return Photo(_checked(rgb), size_of(rgb))
    rgb[transparent] = 0
    return Photo(rgb, size_of(rgb), transparent)


def _eight_bit(grey: np.ndarray) -> np.ndarray:
    """Scale deep grey by the bits that it uses, often 10 or 12 of 16. Pillow would clip it."""
    peak = float(grey.max(initial=0, where=np.isfinite(grey)))
    grey = np.nan_to_num(grey, posinf=peak).clip(0)
    if grey.dtype.kind == "f" and peak <= 1:
        return cv2.convertScaleAbs(grey, alpha=255)
    return (grey // 2 ** max(0, int(peak).bit_length() - 8)).astype(np.uint8)


def _checked(image: np.ndarray) -> np.ndarray:
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or image.size == 0:
        raise InputError(
            f"got a {image.dtype} array of shape {image.shape} for an image; "
            "give RGB uint8 of shape (height, width, 3)"
        )
    return image


def _natural_order(path: Path) -> list[str | int]:
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
