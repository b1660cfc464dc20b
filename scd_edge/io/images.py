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
from scd_edge.io.depth import Levels, checked, pair_levels, to_rgb8, transparent_in
from scd_edge.io.files import existing_file, visible_in

ImageLike = str | os.PathLike[str] | np.ndarray | Image.Image

IMAGE_SUFFIX = re.compile(
    r"\.(jpe?g|jpe|jfif|mpo|jp2|j2k|png|bmp|gif|webp|avif|hei[cf]|hif|tiff?|tga|p[gpn]m)",
    re.IGNORECASE,
)
# Camera raw files, and others that need a program of their own.
UNREAD_SUFFIX = re.compile(
    r"\.(dng|cr[23w]|nef|nrw|arw|sr[2fw]|orf|rw[2l]|ra[fw]|pef|x3f|3fr|iiq|gpr|jx[lr]|exr|psd)",
    re.IGNORECASE,
)
WORKING_SIDE = 512
SIDE_STEP = 32
MAX_PIXELS = 256_000_000  # phones go up to 200 million
BAND_PIXELS = 2**18  # how much of a large picture is worked on at a time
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
    # Upright uint8 (height, width, 3), black where it is transparent. Only `read_unscaled` may
    # give 16-bit or floating-point pixels instead, in grey or colour.
    rgb: np.ndarray
    size_wh: tuple[int, int]  # its true size, which may be more than was decoded
    transparent: np.ndarray | None = None  # bool, at the size of `rgb`
    jpeg_step: float = 0  # the levels between two brightnesses that a JPEG's block can have

    @property
    def is_deep(self) -> bool:
        return self.rgb.dtype != np.uint8

    def scaled(self, levels: Levels | None = None) -> "Photo":
        """In 8 bits: by these levels, or else by its own."""
        if not self.is_deep:
            return self
        rgb = to_rgb8(self.rgb, levels)
        if self.transparent is not None:
            rgb[self.transparent] = 0
        return self._replace(rgb=rgb)


def read_rgb(image: ImageLike) -> np.ndarray:
    return read_photo(image).rgb


def read_photo(image: ImageLike, side: int | None = None) -> Photo:
    """A JPEG file is decoded only as finely as a model's `side` needs."""
    with enough_memory(image):
        return read_unscaled(image, side).scaled()


def read_pair(before: ImageLike, after: ImageLike) -> tuple[Photo, Photo]:
    """Two pictures that are to be compared, so that deep ones are scaled alike."""
    earlier, later = read_unscaled(before), read_unscaled(after)
    levels = pair_levels(earlier.rgb, later.rgb)
    return earlier.scaled(levels[0]), later.scaled(levels[1])


def read_unscaled(image: ImageLike, side: int | None = None) -> Photo:
    """As `read_photo`, but a 16-bit or floating-point picture keeps its values."""
    if isinstance(image, np.ndarray):
        return _of_array(image)
    if isinstance(image, Image.Image):
        with _explained(image):
            return _decoded(image)
    if not isinstance(image, str | os.PathLike):
        raise InputError(
            f"got {type(image).__name__} for an image; give a path, an array or a PIL image"
        )
    with open_image(image) as opened:
        width, height = opened.size
        if side and opened.format in ("JPEG", "MPO"):
            wanted = working_size(opened.size, side)
            # No model's picture is longer than MAX_SIDE, but a search for details may be.
            opened.draft(None, capped_size(opened.size, side) if MAX_SIDE in wanted else wanted)
        is_reduced, photo = opened.size != (width, height), _decoded(opened, image)
        if tables := getattr(opened, "quantization", None):
            photo = photo._replace(jpeg_step=next(iter(tables.values()))[0] / 8)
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
    # Pillow takes most raw files for a TIFF, and would read only their thumbnail.
    if UNREAD_SUFFIX.fullmatch(Path(path).suffix):
        raise InputError(_unread(existing_file(path)))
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
    return [path for path in visible_in(folder)[0] if IMAGE_SUFFIX.fullmatch(path.suffix)]


def unread_photos(files: list[Path]) -> dict[Path, str]:
    """A message for each photo that cannot be read, and has no copy of its name that can."""
    copies = {path.stem for path in files if IMAGE_SUFFIX.fullmatch(path.suffix)}
    return {
        path: _unread(path)
        for path in files
        if UNREAD_SUFFIX.fullmatch(path.suffix) and path.stem not in copies
    }


@contextmanager
def enough_memory(image: object) -> Iterator[None]:
    """Running out of memory for a picture is an InputError that names it."""
    try:
        yield
    except (MemoryError, cv2.error) as error:
        if isinstance(error, cv2.error) and not re.search("Insufficient mem|bad_alloc", str(error)):
            raise
        name = image if isinstance(image, str | os.PathLike) else "a picture"
        raise InputError(
            f"{name} is too large for the memory that is free; scale it down, or allow more memory"
        ) from None


def working_size(size_wh: tuple[int, int], side: int = WORKING_SIDE) -> tuple[int, int]:
    """The size a model sees: the area of side x side, the same shape, in multiples of 32."""
    width, height = size_wh
    scale = side / math.sqrt(width * height)

    def snapped(length: int) -> int:
        return min(MAX_SIDE, max(MIN_SIDE, round(length * scale / SIDE_STEP) * SIDE_STEP))

    return snapped(width), snapped(height)


def capped_size(size_wh: tuple[int, int], side: float) -> tuple[int, int]:
    """The same shape, with at most the area of side x side."""
    width, height = size_wh
    scale = min(1, side / math.sqrt(width * height))
    return max(1, round(width * scale)), max(1, round(height * scale))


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


def resized_part(
    image: np.ndarray, size_wh: tuple[int, int], window: tuple[slice, slice]
) -> np.ndarray:
    """A window of the image as it would be at a larger size, without making the rest."""
    (rows, columns), (x, y) = window, np.divide(size_of(image), size_wh)
    matrix = [[x, 0, (columns.start + 0.5) * x - 0.5], [0, y, (rows.start + 0.5) * y - 0.5]]
    return cv2.warpAffine(
        image,
        np.array(matrix),
        (columns.stop - columns.start, rows.stop - rows.start),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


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
        with enough_memory(name):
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


def _unread(path: Path) -> str:
    return f"{path} is in a raw or other format that is not read; export it as JPEG, PNG or TIFF"


def _tags(image: Image.Image, directory: ExifTags.IFD | None = None) -> dict[int, Any]:
    """Damaged EXIF counts as none."""
    try:
        # Not image.getexif(): for a PNG that decodes the whole picture.
        exif = Image.Image.getexif(image)
        return exif.get_ifd(directory) if directory else {ORIENTATION: exif.get(ORIENTATION)}
    except (struct.error, SyntaxError, ValueError, TypeError, OSError):
        return {}


def _decoded(image: Image.Image, path: str | os.PathLike[str] | None = None) -> Photo:
    if path and _has_deep_colour(image):
        return _of_array(_deep_colour(image, Path(path)))
    image.load()  # which turns a TIFF upright, and takes its tag away
    turn = TURNS.get(_tags(image).get(ORIENTATION))
    upright = image if turn is None else image.transpose(turn)
    if upright.mode[0] in "IF":
        grey = checked(np.asarray(upright))
        transparent = grey == upright.info.get("transparency", math.nan)
        return Photo(grey, size_of(grey), transparent if transparent.any() else None)
    if not upright.has_transparency_data:
        return _of_array(_rgb_of(upright))
    rgba = np.asarray(upright if upright.mode == "RGBA" else upright.convert("RGBA"))
    rgb, transparent = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), rgba[..., 3] < 128
    rgb[transparent] = 0
    return Photo(rgb, size_of(rgb), transparent if transparent.any() else None)


def _rgb_of(image: Image.Image) -> np.ndarray:
    """In bands, for Pillow would hold two more copies of the whole while it hands one over."""
    (width, height), rows = image.size, max(1, BAND_PIXELS // max(1, image.width))
    rgb = np.empty((height, width, 3), np.uint8)
    for top in range(0, height, rows):
        band = image.crop((0, top, width, min(height, top + rows)))
        rgb[top : top + rows] = np.asarray(band if band.mode == "RGB" else band.convert("RGB"))
    return rgb


def _of_array(array: np.ndarray) -> Photo:
    pixels = to_rgb8(array) if checked(array).dtype == np.uint8 else array
    return Photo(pixels, size_of(array), transparent_in(array))


def _has_deep_colour(image: Image.Image) -> bool:
    """Pillow would keep only the top 8 bits, which may be all alike."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return 16 in np.ravel(image.getexif().get(ExifTags.Base.BitsPerSample, 8))
    if image.format not in ("PNG", "PPM"):
        return False
    # A PNG's layout is "RGB;16B", and a PPM's is ("RGB", its largest value).
    layouts = [tile[3] for tile in getattr(image, "tile", ())]
    return bool(re.search(r";16|\d{4}", str(layouts)))


def _deep_colour(image: Image.Image, path: Path) -> np.ndarray:
    if image.format == "TIFF" and image.getexif().get(ExifTags.Base.PlanarConfiguration) == 2:
        import av  # OpenCV garbles a TIFF that keeps its colours in separate planes

        with path.open("rb") as file, av.open(file, "r", format="tiff_pipe") as container:
            (frame,) = container.decode(video=0)
        pixels: np.ndarray = frame.to_ndarray(format="rgb48le")
    else:
        image.load()  # It names any damage. Like OpenCV, it turns a TIFF upright by itself.
        bgr = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if bgr is None:
            raise ValueError("its 16-bit colours cannot be decoded")
        pixels = cv2.cvtColor(bgr, cv2.COLOR_BGRA2RGBA if bgr.shape[2] == 4 else cv2.COLOR_BGR2RGB)
    if (turn := TURNS.get(_tags(image).get(ORIENTATION))) is None:
        return pixels
    return np.dstack([np.asarray(Image.fromarray(p).transpose(turn)) for p in cv2.split(pixels)])
