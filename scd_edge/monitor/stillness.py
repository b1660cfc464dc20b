"""How long each cell has looked the way it looks now."""

from dataclasses import dataclass

import numpy as np

from scd_edge.monitor.cells import differing_share

# Two codes are one look if fewer of their bits than this differ.
SAME_LOOK = 0.2
# An object, someone in front of it, and the blur of their coming and going.
LOOKS_KEPT = 3


@dataclass(frozen=True)
class Held:
    """For each cell, when its present look first appeared and how long it has been in view."""

    since_s: np.ndarray
    seen_s: np.ndarray


class Stillness:
    """Each cell remembers a few looks, so one that is hidden for a moment keeps its age."""

    SAVED = ("_codes", "_in_use", "_since_s", "_seen_s", "_last_s", "_time_s")

    def __init__(self, codes_shape: tuple[int, ...], patience_s: float | np.ndarray) -> None:
        """A look that stays out of view for longer than `patience_s` is forgotten."""
        self._patience_s = patience_s
        self._codes = np.zeros((LOOKS_KEPT, *codes_shape), np.uint8)
        shape = self._codes.shape[:-1]
        self._in_use = np.zeros(shape, bool)
        self._since_s, self._seen_s, self._last_s = np.zeros((3, *shape))
        self._time_s = -np.inf

    def update(self, time_s: float, codes: np.ndarray, watched: np.ndarray) -> Held:
        """Cells that are not `watched` count as hidden, and are held for no time."""
        held = Held(np.full(watched.shape, float(time_s)), np.zeros(watched.shape))
        y, x = np.nonzero(watched)
        in_use, looks = self._in_use[:, y, x], codes[y, x]
        distances = np.where(in_use, differing_share(self._codes[:, y, x], looks), 1)
        familiar = distances.min(0) < SAME_LOOK
        least_seen = np.where(in_use, self._seen_s[:, y, x], -1).argmin(0)
        slot = np.where(familiar, distances.argmin(0), least_seen), y, x

        unbroken = self._last_s[slot] == self._time_s
        seen_s = self._seen_s[slot] + np.where(unbroken, time_s - self._last_s[slot], 0)
        held.seen_s[y, x] = self._seen_s[slot] = np.where(familiar, seen_s, 0)
        held.since_s[y, x] = self._since_s[slot] = np.where(familiar, self._since_s[slot], time_s)
        self._codes[slot] = np.where(familiar[:, None], self._codes[slot], looks)
        self._in_use[slot] = True
        self._last_s[slot] = time_s
        self.pass_time(time_s)
        return held

    def pass_time(self, time_s: float) -> None:
        """Every look that was not just seen has been hidden until now."""
        self._time_s = time_s
        self._in_use &= time_s - self._last_s <= self._patience_s

    def forget(self, cells: np.ndarray) -> None:
        self._in_use &= ~cells

    @property
    def remembered(self) -> np.ndarray:
        """The cells that hold any look, in view or hidden."""
        return np.logical_or.reduce(self._in_use)
