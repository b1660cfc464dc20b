"""Learning the cells that no reference shows yet: at the start, and after an accept."""

import numpy as np

from scd_edge.monitor.cells import shifted, shrunk
from scd_edge.monitor.match import Shift, View
from scd_edge.monitor.references import References
from scd_edge.monitor.stillness import Stillness

STILL_TO_LEARN_S = 1.5
GUESS_AFTER_S = 10.0


class Learner:
    """A cell is learned when it has held still, so passers-by leave no ghosts.

    Leaves or a screen never do. They are learned as they are, and remembered as `guessed`.
    """

    SAVED = ("stillness", "guessed", "_began_at_s")

    def __init__(self, references: References) -> None:
        self._references, shape = references, references.codes_shape
        self.stillness = Stillness(shape, references.limits.same_look, 2 * STILL_TO_LEARN_S)
        self.guessed = np.zeros(shape[:2], bool)
        self._began_at_s = np.inf

    @property
    def is_learning(self) -> bool:
        return self._began_at_s < np.inf

    def update(self, time_s: float, view: View, index: int = 0, shift: Shift = (0, 0)) -> None:
        references, known = self._references, self._references.known
        unknown = shifted(np.ones_like(known), *shift) & ~known
        if not (unknown.any() and references.usable):
            self._began_at_s = np.inf
        if not unknown.any():
            return
        view = view.shifted(shift)
        held = self.stillness.update(time_s, view.codes, unknown)
        # The middle of a slow walker can look still, but their outline does not.
        cells = shrunk(~unknown | (held.seen_s >= STILL_TO_LEARN_S), 2) & unknown
        self._began_at_s = min(self._began_at_s, time_s)
        if time_s - self._began_at_s >= GUESS_AFTER_S:
            self.guessed |= unknown & ~cells
            cells = unknown
        if cells.any():
            references.adopt(index, view, cells)
            self.stillness.forget(cells)
