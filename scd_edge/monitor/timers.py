"""For how long each cell has been changed or calm, and what that amounts to in its zone."""

from dataclasses import dataclass

import numpy as np

from scd_edge.inference.spec import CodeLimits
from scd_edge.monitor.stillness import Stillness

LONGEST_WAIT_TO_END_S = 5.0
CLOCK_SLACK_S = 1e-6


@dataclass(frozen=True)
class Cells:
    """One frame's cells."""

    changed: np.ndarray  # as the proposer has it
    calm: np.ndarray
    since_s: np.ndarray  # when each took its present look, or became calm
    moving: np.ndarray  # changed, and not yet at rest
    settled: np.ndarray  # changed or calm, for long enough to end an event
    stayed: np.ndarray  # changed, and the same for the dwell time


class Timers:
    SAVED = ("stillness", "_calm_at_s")

    def __init__(
        self, codes_shape: tuple[int, ...], limits: CodeLimits, dwell_s: np.ndarray
    ) -> None:
        self.dwell_s, self.wait_s = dwell_s, np.minimum(dwell_s / 2, LONGEST_WAIT_TO_END_S)
        self.stillness = Stillness(codes_shape, limits.same_look, patience_s=dwell_s / 2)
        self._calm_at_s = np.full(codes_shape[:2], np.inf)

    def update(
        self, time_s: float, codes: np.ndarray, changed: np.ndarray, calm: np.ndarray
    ) -> Cells:
        # Seeing the background again is no occlusion: whatever stood there has gone.
        self.stillness.forget(calm)
        held = self.stillness.update(time_s, codes, changed)
        self._calm_at_s = np.where(calm, np.minimum(self._calm_at_s, time_s), np.inf)
        since_s = np.where(calm, self._calm_at_s, held.since_s)
        age_s, seen_s = time_s - since_s + CLOCK_SLACK_S, held.seen_s + CLOCK_SLACK_S
        return Cells(
            changed=changed,
            calm=calm,
            since_s=since_s,
            moving=changed & (seen_s < np.minimum(1.0, self.dwell_s / 2)),
            settled=np.where(calm, age_s, seen_s) >= self.wait_s,
            stayed=changed & (age_s >= self.dwell_s) & (seen_s >= self.dwell_s / 2),
        )
