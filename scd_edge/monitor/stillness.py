"""How long each cell has looked the way it looks now."""

from dataclasses import dataclass

import numpy as np

from scd_edge.monitor.cells import differing_share

# An object, someone in front of it, and the blur of their coming and going.
LOOKS_KEPT = 3


@dataclass(frozen=True)
class Held:
    """For each cell, when its present look first appeared and how long it has been in view."""

    since_s: np.ndarray
    seen_s: np.ndarray


class Stillness:
    """Each cell remembers a few looks, so one that is hidden for a moment keeps its age."""

    SAVED = ("_codes", "_in_use", "_began_at_s", "_seen_s", "_hidden_s", "_updated_at_s")
    _codes: np.ndarray
    _began_at_s: np.ndarray
    _seen_s: np.ndarray
    _hidden_s: np.ndarray

    def __init__(
        self, codes_shape: tuple[int, ...], same_look: float, patience_s: float | np.ndarray
    ) -> None:
        """A look that another one hides for longer than `patience_s` is forgotten."""
        self._same_look, self._patience_s = same_look, patience_s
        self._shape = LOOKS_KEPT, *codes_shape
        self._in_use = np.zeros(self._shape[:-1], bool)
        self._updated_at_s = np.inf
        self._let_go()

    def update(self, time_s: float, codes: np.ndarray, watched: np.ndarray) -> Held:
        """Cells that are not `watched` count as hidden, and are held for no time."""
        passed_s, self._updated_at_s = max(0, time_s - self._updated_at_s), time_s
        held = Held(np.full(watched.shape, float(time_s)), np.zeros(watched.shape))
        if not (watched.any() or self._in_use.any()):
            return held
        self._codes, self._began_at_s, self._seen_s, self._hidden_s = (
            np.require(array, requirements="W") for array in self._arrays
        )
        y, x = np.nonzero(watched)
        in_use, looks = self._in_use[:, y, x], codes[y, x]
        distances = np.where(in_use, differing_share(self._codes[:, y, x], looks), 1)
        familiar = distances.min(0) < self._same_look
        least_seen = np.where(in_use, self._seen_s[:, y, x], -1).argmin(0)
        slot = np.where(familiar, distances.argmin(0), least_seen), y, x

        seen_s = self._seen_s[slot] + np.where(self._hidden_s[slot], 0, passed_s)
        began_s = np.where(familiar, self._began_at_s[slot], time_s)
        held.seen_s[y, x] = self._seen_s[slot] = np.where(familiar, seen_s, 0)
        held.since_s[y, x] = self._began_at_s[slot] = began_s
        self._codes[slot] = np.where(familiar[:, None], self._codes[slot], looks)
        self._in_use[slot] = True
        self._hidden_s += passed_s
        self._hidden_s[slot] = 0
        self._in_use &= self._hidden_s <= self._patience_s
        return held

    def pause(self) -> None:
        """Until the next frame, no look gains time or runs out of it."""
        self._updated_at_s = np.inf

    def forget(self, cells: np.ndarray) -> None:
        self._in_use &= ~cells
        if not self._in_use.any():
            self._let_go()

    def tidy(self) -> None:
        """Zero what is forgotten, so that the rest packs small."""
        for array in self._arrays:
            if array.flags.writeable:
                array[~self._in_use] = 0

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self._codes, self._began_at_s, self._seen_s, self._hidden_s

    def _let_go(self) -> None:
        """Most of the time there is nothing to remember, and these zeros take no memory."""
        self._codes = np.broadcast_to(np.uint8(0), self._shape)
        self._began_at_s = np.broadcast_to(0.0, self._shape[:-1])
        self._seen_s = self._hidden_s = self._began_at_s
