"""Two images in, what changed out."""

import copy
import logging
import math
import os
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from scd_edge.detection import alignment
from scd_edge.detection.alignment import features
from scd_edge.detection.alignment.landmarks import Landmarks
from scd_edge.detection.alignment.placement import IN_LINE, Placement
from scd_edge.detection.change import Change
from scd_edge.detection.details import DetailSearch, has_details
from scd_edge.detection.gate import beyond_compression
from scd_edge.detection.info_strip import info_strips
from scd_edge.detection.regions import Description
from scd_edge.detection.verification import RegionVerifier
from scd_edge.errors import InputError, ModelError
from scd_edge.inference.backends import open_backend, open_beside
from scd_edge.inference.backends.base import Backend, Grid
from scd_edge.inference.bundle import graph_file
from scd_edge.inference.catalogue import DEFAULT_MODEL, VERIFIER
from scd_edge.inference.shipped import default_spec, is_shipped_proposer
from scd_edge.inference.spec import Date
from scd_edge.io.depth import Levels, pair_levels
from scd_edge.io.images import (
    ImageLike,
    Photo,
    capped_size,
    enough_memory,
    read_unscaled,
    require_same_shape,
    resize,
    size_of,
    working_size,
)

log = logging.getLogger(__name__)

TRANSPARENCY_REACH_PX = 6
PLAINLY_ONE_PLACE = 0.05  # two similar streets differ in more of the picture
STARVED_STEP = 5  # a JPEG's, at a quality of 20. The models shrug off a finer one.


@dataclass(frozen=True, eq=False)
class Signature:
    """An encoded image, made by `Detector.encode`, that can be compared any number of times.

    Attributes:
        codes: The model's output, one code for each cell of a grid over the image.
        size_wh: The width and height of the image that was encoded.
        encoder: Names the weights, precision, size and calibration. Signatures whose encoders
            differ cannot be compared.
        date: "before" or "after". It matters only to a model with an encoder for each date.
        levels: The values that became black and white, for a 16-bit or floating-point image.

    Example:
        >>> import numpy as np
        >>> from scd_edge import Detector
        >>> signature = Detector().encode(np.zeros((360, 640, 3), np.uint8))
        >>> signature.size_wh, signature.codes.dtype
        ((640, 360), dtype('uint8'))
    """

    # (rows, columns, ...): bits packed into uint8, or float32 vectors, which may be on a GPU
    codes: Grid = field(repr=False)
    size_wh: tuple[int, int]
    encoder: str
    date: Date
    # For aligning: the image as the model saw it, and the bundled model's codes of that.
    picture: np.ndarray = field(repr=False)
    guide_codes: np.ndarray | None = field(repr=False)
    # Not 0 where the picture is transparent, and a few pixels around, or has an info strip.
    hidden: np.ndarray | None = field(default=None, repr=False)
    levels: Levels | None = None
    # A deep image as it came, since the scale that suits a pair depends on both of its images.
    unscaled: Photo | None = field(default=None, repr=False)
    # The image at its own size, or at `imgsz`, if that shows much more than `picture`.
    detailed: np.ndarray | None = field(default=None, repr=False)
    jpeg_step: float = field(default=0, repr=False)

    @property
    def finest(self) -> np.ndarray:
        return self.picture if self.detailed is None else self.detailed


class Detector:
    """Change detection between two images of one view. Threads may share a detector.

    Args:
        model: The name of a model, the folder of an exported bundle, or a checkpoint.
        backend: What runs the inference, such as "onnxruntime", "openvino" or "tensorrt".
            "auto" chooses among those that are installed.
        threshold: The score, between 0 and 1, above which a pixel has changed. A lower one finds
            more and raises more false alarms. By default it is the model's own.
        timing_only: Allow a model with random weights, whose results mean nothing.
        align: Register the earlier image to the later one first. If False, images are compared
            as they lie, and the verdict is never "no match".
        threads: The most CPU threads that one call may use.
        verify: Have a larger model judge, outline and describe each region that `model`
            proposes. By default the shipped scd-nano is verified, also after `scd adapt`, and
            other models are not. False is the fastest. A name or a folder chooses the verifier.
        imgsz: Compare no finer than at the area of a square of this side. 512 is the fastest.
            By default the shipped scd-nano goes up to the images' own resolution, and other
            models keep to the size that they were made for.

    Raises:
        InputError: An argument is out of range.
        ModelError: The model or the back end is missing or damaged.

    Example:
        >>> import numpy as np
        >>> from scd_edge import Detector
        >>> before = np.full((360, 640, 3), 150, np.uint8)
        >>> after = before.copy()
        >>> after[180:270, 320:448] = (200, 30, 30)
        >>> Detector().compare(before, after).verdict
        'changed'
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        backend: str = "auto",
        threshold: float | None = None,
        timing_only: bool = False,
        align: bool = True,
        threads: int | None = None,
        verify: bool | str | os.PathLike[str] | None = None,
        imgsz: int | None = None,
    ) -> None:
        if threshold is not None and not 0 < threshold < 1:
            raise InputError(f"the threshold is {threshold}; give a value between 0 and 1")
        if threads is not None and threads < 1:
            raise InputError(f"threads is {threads}; give 1 or more")
        self.backend = open_backend(model, backend, timing_only, threads)
        self.spec, self._aligns, self._threads = self.backend.spec, align, threads
        own_side = self.spec.working_side
        if imgsz is not None and imgsz < own_side:
            raise InputError(f"imgsz is {imgsz}; give {own_side}, the model's own size, or more")
        self.imgsz = imgsz or (None if is_shipped_proposer(self.spec) else own_side)
        self.verifier = _verifier_for(self.backend, verify, threads)
        self._given_threshold = threshold
        self.threshold = threshold or (self.verifier or self).spec.threshold
        self.encoder_id = (
            f"{self.spec.weights_sha256[:12]}-{self.backend.precision}-{self.spec.working_side}"
        )
        if self.backend.precision == "int8" and (bundle := self.backend.bundle):
            # Other calibration gives other codes.
            graph = graph_file(self.backend.target, "encoder")
            self.encoder_id += f"-{bundle.manifest.sha256[graph][:8]}"
        if self.spec.signature == "vectors" and self.backend.device != "CPU":
            self.encoder_id += f"-{self.backend.name}"  # no other back end can read its memory

    def __str__(self) -> str:
        verified = f", verified by {self.verifier.spec.name}" if self.verifier else ""
        return (
            f"{self.spec.name} ({self.backend.precision}) on {self.backend.name}, "
            f"{self.backend.device}{verified}, threshold {self.threshold:g}"
        )

    @cached_property
    def unverified(self) -> "Detector":
        """This detector as `verify=False` would have made it. The two share their model.

        Example:
            >>> from scd_edge import Detector
            >>> Detector().unverified.verifier is None
            True
        """
        if not self.verifier:
            return self
        alone = copy.copy(self)
        alone.verifier, alone.threshold = None, self._given_threshold or self.spec.threshold
        return alone

    def encode(
        self, image: ImageLike, like: Signature | None = None, date: Date = "before"
    ) -> Signature:
        """Run the model on one image, so that it can be compared often at little cost.

        Args:
            image: A path, a PIL image or an array. An array is grey, RGB or RGBA, and uint8,
                uint16 or floating-point. Convert OpenCV's BGR to RGB first.
            like: A signature whose grid, and whose scale for a 16-bit image, is to be used.
                It is needed to compare two signatures of images whose shapes differ.
            date: Which image of a pair this is, for a model with an encoder for each date.

        Returns:
            The image's signature.

        Raises:
            InputError: The image cannot be read, or its shape rules out the view of `like`.

        Example:
            >>> import numpy as np
            >>> from scd_edge import Detector
            >>> detector = Detector()
            >>> reference = detector.encode(np.full((360, 640), 150, np.uint8))
            >>> smaller = detector.encode(np.full((240, 320), 150, np.uint8), like=reference)
            >>> detector.compare(reference, smaller).verdict
            'no change'
        """
        if date not in ("before", "after"):
            raise InputError(f"date is {date!r}; give 'before' or 'after'")
        with enough_memory(image):
            photo = read_unscaled(image, self.imgsz)
            if photo.transparent is not None and photo.transparent.all():
                raise InputError(f"{image} is wholly transparent; export it again")
            if like is None:
                size = working_size(photo.size_wh, self.spec.working_side)
            else:
                require_same_shape(like.size_wh, photo.size_wh)
                size = size_of(like.picture)
            # A caller may read each frame into one array.
            if isinstance(image, np.ndarray) and np.may_share_memory(image, photo.rgb):
                photo = photo._replace(rgb=photo.rgb.copy())
            levels = ((like and like.levels) or Levels.of(photo.rgb)) if photo.is_deep else None
            return self._encoded(photo, size, date, levels)

    def compare(
        self,
        before: ImageLike | Signature,
        after: ImageLike | Signature,
        ignore: np.ndarray | None = None,
    ) -> Change:
        """Find what differs between two images of one view.

        Args:
            before: The earlier image, in any form that `encode` takes, or its signature.
            after: The later image or its signature. The result has this image's size.
            ignore: A mask of any size over the later image. Where it is not 0, nothing is compared.

        Returns:
            The verdict, the regions that changed, and their mask.

        Raises:
            InputError: An image cannot be read, the two cannot show one view, or a signature
                comes from another model.

        Example:
            >>> import numpy as np
            >>> from scd_edge import Detector
            >>> before = np.full((360, 640, 3), 150, np.uint8)
            >>> after = before.copy()
            >>> after[180:270, 320:448] = (200, 30, 30)
            >>> (region,) = Detector().compare(before, after).regions
            >>> [round(edge, 1) for edge in region.box[::2]]
            [0.5, 0.7]
        """
        if not isinstance(after, Signature):
            after = self.encode(after, before if isinstance(before, Signature) else None, "after")
        if not isinstance(before, Signature):
            before = self.encode(before, like=after)
        if not before.encoder == after.encoder == self.encoder_id:
            raise InputError(
                "a signature comes from another model, precision or size; "
                "encode its image again with this detector"
            )
        if self.spec.dated and (before.date, after.date) != ("before", "after"):
            raise InputError(
                f"{self.spec.name} encodes each date in its own way; "
                "encode the earlier image with date='before' and the later with date='after'"
            )
        if before.codes.shape != after.codes.shape:
            raise InputError(
                f"the signatures are of images of different shapes, {before.size_wh} and "
                f"{after.size_wh}; encode one with like= the other"
            )
        if before.unscaled and after.unscaled:
            levels = pair_levels(before.unscaled.rgb, after.unscaled.rgb)
            before, after = self._rescaled(before, levels[0]), self._rescaled(after, levels[1])
        size = size_of(after.picture)
        ignored = None if ignore is None else _ignored(ignore, size)
        placement, reference = self._align(before, after)
        if not placement.is_same_place:
            nothing = np.zeros(after.codes.shape[:2], np.float32)
            return Change(nothing, after.size_wh, self.threshold, placement)
        placement = placement.without(before.hidden, after.hidden, size)
        placement = placement.without(None, ignored, size)
        laid = before.picture
        if not placement.covers_all:
            # Where the two are made alike, the codes around cannot differ either.
            laid = placement.lay_over(before.picture, after.picture)
            if reference is None or placement.hidden is not None:
                reference = self.backend.encode(laid, "before")
        step = max(before.jpeg_step, after.jpeg_step)
        score, description = self._scored(reference, laid, after, placement, step)
        change = Change(score, after.size_wh, self.threshold, placement, description)
        if change.area < PLAINLY_ONE_PLACE:
            change.placement = placement = replace(placement, is_sure=True)
        if before.detailed is None or after.detailed is None or not placement.is_sure:
            return change
        search = DetailSearch(self.backend, self._guide, self.verifier, self.threshold, step)
        with enough_memory(None):
            patches = search.run(before.detailed, after.detailed, change)
        return Change(score, after.size_wh, self.threshold, placement, description, patches)

    def place(self, before: Signature, after: Signature) -> Placement:
        """How the one image lies against the other. It is for `scd timeline`."""
        return self._align(before, after)[0]

    def _scored(
        self, reference: Grid, laid: np.ndarray, after: Signature, placement: Placement, step: float
    ) -> tuple[np.ndarray, Description | None]:
        """At the model's own size."""
        description = None
        if self.spec.confidence:
            maps = self.backend.describe(reference, after.codes)
            score, description = maps[0], Description(maps[1:], self.spec.confidence)
        else:
            score = self.backend.compare(reference, after.codes)
        if step >= STARVED_STEP:
            score = score * beyond_compression(laid, after.picture, step, size_of(score))
        if not self.verifier:
            return score, description
        proposed = score > self.verifier.least_proposal(self.threshold)
        if not placement.covers_all:
            proposed &= placement.overlap(size_of(score))
        if not proposed.any():
            return np.zeros_like(score), None
        return self.verifier.judge_marked(proposed, laid, after.picture, self.threshold)

    def _encoded(
        self, photo: Photo, size_wh: tuple[int, int], date: Date, levels: Levels | None = None
    ) -> Signature:
        rgb = photo.scaled(levels).rgb
        picture = resize(rgb, size_wh)
        codes, guide_codes = self.backend.encode(picture, date), None
        if self._aligns:
            is_own = self._guide is self.backend
            guide_codes = codes if is_own else self._guide.encode(self._for_guide(picture))
        hidden = info_strips(picture)
        if photo.transparent is not None:
            touched = resize(photo.transparent * np.uint8(255), size_wh)
            reach = cv2.dilate(touched, np.ones((2 * TRANSPARENCY_REACH_PX + 1,) * 2, np.uint8))
            hidden = reach if hidden is None else hidden | reach
        finest = capped_size(size_of(rgb), self.imgsz or math.inf)
        return Signature(
            *(codes, photo.size_wh, self.encoder_id, date, picture, guide_codes, hidden, levels),
            unscaled=photo if photo.is_deep else None,
            detailed=resize(rgb, finest) if has_details(finest, self.spec.working_side) else None,
            jpeg_step=photo.jpeg_step,
        )

    def _rescaled(self, signature: Signature, levels: Levels | None) -> Signature:
        if signature.unscaled is None or levels == signature.levels:
            return signature
        return self._encoded(signature.unscaled, size_of(signature.picture), signature.date, levels)

    def _align(self, before: Signature, after: Signature) -> tuple[Placement, Grid | None]:
        """How the earlier image lies, and its codes as laid over the later, if those were made."""
        old, new = before.guide_codes, after.guide_codes
        if not self._aligns or old is None or new is None:
            return IN_LINE, before.codes
        pictures = self._for_guide(before.picture), self._for_guide(after.picture)
        placement, laid = alignment.place(old, new, *pictures), None
        if placement.matrix is not None:
            laid = self._guide.encode(placement.lay_over(*pictures))
            if not alignment.fits_better(placement, laid, old, new):
                matches = Landmarks.of(new).matches(Landmarks.of(old))
                rough = alignment.place_roughly(*matches, size_of(pictures[1]))
                placement, laid = replace(rough, is_sure=placement.is_sure), None
        if self.verifier and not placement.is_sure:
            placement = features.second_opinion(placement, self.verifier.backend, *pictures)
        if placement.matrix is None:
            return placement, before.codes
        return placement, laid if self._guide is self.backend else None

    @cached_property
    def _guide(self) -> Backend:
        """The shipped scd-nano, on whose codes the alignment's limits were measured."""
        if self.spec == default_spec():
            return self.backend
        return open_beside(DEFAULT_MODEL, self.backend, self._threads)

    def _for_guide(self, picture: np.ndarray) -> np.ndarray:
        if self.spec.working_side == self._guide.spec.working_side:
            return picture
        return resize(picture, working_size(size_of(picture)))


def _ignored(mask: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    if not (isinstance(mask, np.ndarray) and mask.ndim == 2 and mask.size):
        raise InputError("ignore is no mask; give an array of shape (height, width)")
    return cv2.resize((mask != 0) * np.uint8(255), size_wh, interpolation=cv2.INTER_AREA)


def _verifier_for(
    proposer: Backend, verify: bool | str | os.PathLike[str] | None, threads: int | None
) -> RegionVerifier | None:
    if verify is None:
        return _default_verifier(proposer, threads) if is_shipped_proposer(proposer.spec) else None
    if verify is False or (verify is True and proposer.spec.confidence):
        return None
    return RegionVerifier(VERIFIER if verify is True else verify, proposer, threads)


def _default_verifier(proposer: Backend, threads: int | None) -> RegionVerifier | None:
    """The shipped one is for the CPU, which a run on a GPU must be able to do without."""
    verifier = RegionVerifier(VERIFIER, proposer, threads)
    try:
        if proposer.device != "CPU":
            _ = verifier.backend
    except ModelError as error:
        log.warning("regions are not verified, so light can raise false alarms: %s", error)
        return None
    return verifier
