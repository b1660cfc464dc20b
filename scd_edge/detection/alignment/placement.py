"""Laying the earlier photo over the later one."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from scd_edge.io.images import size_of


@dataclass(frozen=True)
class Placement:
    """How the earlier photo lies against the later."""

    is_same_place: bool = True
    # 3x3, from the later photo to the earlier, each as a unit square. None: they are in line.
    matrix: np.ndarray | None = field(default=None, repr=False)
    # Over the later photo, at any size: not 0 where either of the two is not to be compared.
    hidden: np.ndarray | None = field(default=None, repr=False)
    is_sure: bool = True  # False if `is_same_place` is a guess
    is_out_of_line: bool = False  # the camera has moved, and no homography undoes that

    @classmethod
    def from_pixels(cls, matrix: np.ndarray, size_wh: tuple[int, int]) -> "Placement":
        return cls(matrix=_to_unit(size_wh) @ matrix @ np.linalg.inv(_to_unit(size_wh)))

    def in_pixels(self, before_wh: tuple[int, int], after_wh: tuple[int, int]) -> np.ndarray:
        """The matrix, for photos of these sizes."""
        matrix = np.eye(3) if self.matrix is None else self.matrix
        return np.linalg.inv(_to_unit(before_wh)) @ matrix @ _to_unit(after_wh)

    def lay(self, before: np.ndarray, size_wh: tuple[int, int], border: int) -> np.ndarray:
        """The earlier photo as the later one's camera would have seen it."""
        pixels = self.in_pixels(size_of(before), size_wh)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(before, pixels, size_wh, flags=flags, borderMode=border)

    def without(
        self, before: np.ndarray | None, after: np.ndarray | None, size_wh: tuple[int, int]
    ) -> "Placement":
        """Leaving out the marked pixels of either photo too. All masks are of this size."""
        laid = None if before is None else self.lay(before, size_wh, cv2.BORDER_CONSTANT)
        masks = [mask for mask in (self.hidden, laid, after) if mask is not None]
        return replace(self, hidden=np.max(masks, axis=0)) if masks else self

    @property
    def covers_all(self) -> bool:
        return self.matrix is None and self.hidden is None

    def overlap(self, size_wh: tuple[int, int]) -> np.ndarray:
        """The pixels of the later photo that the earlier one shows too."""
        if self.matrix is None:
            shown = np.full(size_wh[::-1], self.is_same_place)
        else:
            # The earlier photo's outermost pixels are blended with nothing.
            inner = np.pad(np.full((254, 254), 255, np.uint8), 1)
            shown = self.lay(inner, size_wh, cv2.BORDER_CONSTANT) > 127
        return shown if self.hidden is None else shown & (cv2.resize(self.hidden, size_wh) == 0)

    def lay_over(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """With the later photo's own pixels outside the overlap, where nothing can then differ."""
        laid = self.lay(before, size_of(after), cv2.BORDER_REPLICATE)
        weight = cv2.blur(self.overlap(size_of(after)).astype(np.float32), (5, 5))
        return cv2.blendLinear(laid, after, weight, 1 - weight)


IN_LINE = Placement()


def _to_unit(size_wh: tuple[int, int]) -> np.ndarray:
    width, height = size_wh
    return np.array([[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]])
