"""Two images in, what changed out."""

import os
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from scd_edge.detection import alignment
from scd_edge.detection.alignment.placement import IN_LINE, Placement
from scd_edge.detection.change import Change
from scd_edge.errors import InputError
from scd_edge.inference.backends import open_backend, open_default_beside
from scd_edge.inference.backends.base import Backend, Grid
from scd_edge.inference.bundle import Bundle, graph_file
from scd_edge.inference.catalogue import DEFAULT_MODEL, find_bundle
from scd_edge.inference.spec import Date
from scd_edge.io.images import (
    ImageLike,
    read_photo,
    require_same_shape,
    resize,
    size_of,
    working_size,
)

TRANSPARENCY_REACH_PX = 6


@dataclass(frozen=True, eq=False)
class Signature:
    """An encoded image, to be compared any number of times."""

    # (rows, columns, ...): bits packed into uint8, or float32 vectors, which may be on a GPU
    codes: Grid = field(repr=False)
    size_wh: tuple[int, int]  # of the image that it came from
    encoder: str  # the weights, precision, size and calibration: unlike codes are never compared
    date: Date  # matters only to a model with an encoder for each date
    # For aligning: the image as the model saw it, and the bundled model's codes of that.
    picture: np.ndarray = field(repr=False)
    guide_codes: np.ndarray | None = field(repr=False)
    # Not 0 where the picture is transparent, and for a few pixels around.
    hidden: np.ndarray | None = field(default=None, repr=False)


class Detector:
    """Finds what changed between two images of one view. Threads may share one.

    `model` is a name, a bundle's folder or a checkpoint. `threshold` (0..1) replaces the model's
    own; a lower one finds more and raises more false alarms. Only with `timing_only` may the
    model have random weights. Without `align`, images are compared as they lie, whatever they show.
    `threads` limits the CPU threads of one call.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        backend: str = "auto",
        threshold: float | None = None,
        timing_only: bool = False,
        align: bool = True,
        threads: int | None = None,
    ) -> None:
        if threshold is not None and not 0 < threshold < 1:
            raise InputError(f"the threshold is {threshold}; give a value between 0 and 1")
        if threads is not None and threads < 1:
            raise InputError(f"threads is {threads}; give 1 or more")
        self.backend = open_backend(model, backend, timing_only, threads)
        self.spec, self._aligns, self._threads = self.backend.spec, align, threads
        self.threshold = self.spec.threshold if threshold is None else threshold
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
        return (
            f"{self.spec.name} ({self.backend.precision}) on {self.backend.name}, "
            f"{self.backend.device}, threshold {self.threshold:g}"
        )

    def encode(
        self, image: ImageLike, like: Signature | None = None, date: Date = "before"
    ) -> Signature:
        """Encode a path, RGB uint8 array or PIL image; with `like`, on that signature's grid."""
        if date not in ("before", "after"):
            raise InputError(f"date is {date!r}; give 'before' or 'after'")
        pixels, size_wh, transparent = read_photo(image, self.spec.working_side)
        if transparent is not None and transparent.all():
            raise InputError(f"{image} is wholly transparent; export it again")
        if like is not None:
            require_same_shape(like.size_wh, size_wh)
        size = size_of(like.picture) if like else working_size(size_wh, self.spec.working_side)
        picture = resize(pixels, size)
        codes, guide_codes = self.backend.encode(picture, date), None
        if self._aligns:
            is_own = self._guide is self.backend
            guide_codes = codes if is_own else self._guide.encode(self._for_guide(picture))
        # A caller may read each frame into one array.
        kept = picture.copy() if picture is image else picture
        hidden = None
        if transparent is not None:
            touched = resize(transparent * np.uint8(255), size)
            hidden = cv2.dilate(touched, np.ones((2 * TRANSPARENCY_REACH_PX + 1,) * 2, np.uint8))
        return Signature(codes, size_wh, self.encoder_id, date, kept, guide_codes, hidden)

    def compare(self, before: ImageLike | Signature, after: ImageLike | Signature) -> Change:
        """Each side is an image, or what `encode` made of one."""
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
        placement, reference = self._align(before, after)
        if before.hidden is not None or after.hidden is not None:
            placement = placement.without(before.hidden, after.hidden, size_of(after.picture))
            # Where the two are made alike, the codes around cannot differ either.
            laid = placement.lay_over(before.picture, after.picture)
            reference = self.backend.encode(laid, "before")
        if placement.is_same_place:
            score = self.backend.compare(reference, after.codes)
        else:
            score = np.zeros(after.codes.shape[:2], np.float32)
        return Change(score, after.size_wh, self.threshold, placement)

    def _align(self, before: Signature, after: Signature) -> tuple[Placement, Grid]:
        """How the earlier image lies, and its codes once it has been laid over the later one."""
        old, new = before.guide_codes, after.guide_codes
        if not self._aligns or old is None or new is None:
            return IN_LINE, before.codes
        pictures = self._for_guide(before.picture), self._for_guide(after.picture)
        placement = alignment.place(old, new, *pictures)
        if placement.matrix is None:
            return placement, before.codes
        laid = self._guide.encode(placement.lay_over(*pictures))
        if not alignment.fits_better(placement, laid, old, new):
            return IN_LINE, before.codes
        if self._guide is self.backend:
            return placement, laid
        picture = placement.lay_over(before.picture, after.picture)
        return placement, self.backend.encode(picture, "before")

    @cached_property
    def _guide(self) -> Backend:
        """The bundled model, on whose codes the alignment's limits were measured."""
        bundled = Bundle(find_bundle(DEFAULT_MODEL)).manifest.model
        if self.spec == bundled:
            return self.backend
        return open_default_beside(self.backend, self._threads)

    def _for_guide(self, picture: np.ndarray) -> np.ndarray:
        if self.spec.working_side == self._guide.spec.working_side:
            return picture
        return resize(picture, working_size(size_of(picture)))
