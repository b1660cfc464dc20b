"""What happens in a rendered day: the events, who stands about, and who passes by."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from scd_edge.inference.spec import Direction, Label
from scd_edge.learning.data.rendering.materials import Palette, log_uniform, one_of
from scd_edge.learning.data.rendering.stage import Stage, Thing
from scd_edge.learning.data.rendering.states import LABELS

EVENTS, WAITERS, PASSERS = (4, 9), (1, 4), 24
AREA = 0.002, 0.12  # of the picture. The least is twice the monitor's default.
APART = 0.04  # of the picture's width, between events, so that each is one region
LEAST_CONTRAST = 0.12  # of the square root of albedo, between a thing and what it hides
LEAST_DWELLS = 5  # that an event lasts, and that pass before the first
LONGEST_EVENT_S, LONGEST_WAIT_S = 8 * 3600, 900
TRIES = 40


@dataclass(frozen=True, eq=False)
class Event:
    """From frame `start` until just before frame `end`, `during` stands in place of `usual`."""

    usual: Thing | None
    during: Thing | None
    outline: np.ndarray
    start: int = 0
    end: int = 0

    @property
    def things(self) -> list[Thing]:
        return [thing for thing in (self.usual, self.during) if thing]

    @property
    def label(self) -> Label:
        return self.things[0].label

    @property
    def direction(self) -> Direction:
        return "removed" if not self.during else "replaced" if self.usual else "appeared"

    def thing_at(self, frame: int) -> Thing | None:
        return self.during if self.start <= frame < self.end else self.usual

    def to_dict(self, frame_s: int, frames: int) -> dict[str, Any]:
        size = np.array(self.outline.shape[::-1])
        left, top, width, height = cv2.boundingRect(self.outline.view(np.uint8))
        inwards = cv2.distanceTransform(np.pad(self.outline, 1).view(np.uint8), cv2.DIST_L2, 3)
        deepest = np.array(cv2.minMaxLoc(inwards)[3]) - 0.5
        return {
            "what": f"{self.label} {self.direction}",
            "point": (deepest / size).round(4).tolist(),
            "since": self.start * frame_s,
            "until": self.end * frame_s if self.end < frames else None,
            "direction": self.direction,
            "label": self.label,
            "box": ((left, top, left + width, top + height) / np.tile(size, 2)).round(4).tolist(),
            "area": round(float(self.outline.mean()), 5),
        }


class Script:
    """People who stand for longer than the dwell are events too, with the label `person`."""

    def __init__(
        self,
        rng: Generator,
        palette: Palette,
        stage: Stage,
        covered: np.ndarray,
        frames: int,
        frame_s: int,
        dwell_s: int,
    ) -> None:
        """No event lies where the picture is `covered`."""
        self._rng, self._palette, self._stage, self._covered = rng, palette, stage, covered
        self.events: list[Event] = []
        labels: list[Label] = [label for label in LABELS[stage.place.kind] if label != "person"]
        wanted = [one_of(rng, labels) for _ in range(rng.integers(*EVENTS))]
        has_people = "person" in LABELS[stage.place.kind]
        wanted += ["person"] * int(rng.integers(*WAITERS) * has_people)
        least = LEAST_DWELLS * dwell_s // frame_s
        for label in wanted:
            if event := self._new_event(label):
                longest = (LONGEST_WAIT_S if label == "person" else LONGEST_EVENT_S) / frame_s
                start = int(rng.integers(least, frames - least))
                stays = label != "person" and rng.random() < 0.15
                length = frames if stays else round(log_uniform(rng, least, max(least, longest)))
                # An end too near the clip's own could not be told in time.
                end = start + length if start + length < frames - least else frames
                self.events.append(replace(event, start=start, end=end))
        self.events.sort(key=lambda event: event.start)

        labels = [label for label in LABELS[stage.place.kind] if label != "object"] or ["person"]
        fixed = [thing for event in self.events for thing in event.things]
        found = (stage.new_thing(rng, palette, one_of(rng, labels), fixed) for _ in range(PASSERS))
        self.passers = [thing for thing in found if thing]

    def things_at(self, frame: int) -> tuple[Thing | None, ...]:
        return tuple(event.thing_at(frame) for event in self.events)

    def _new_event(self, label: Label) -> Event | None:
        rng, stage = self._rng, self._stage
        others = [thing for event in self.events for thing in event.things]
        taken = self._covered.copy()
        margin = int(APART * stage.camera.size_wh[0]) + 1
        for event in self.events:
            left, top, width, height = cv2.boundingRect(event.outline.view(np.uint8))
            taken[
                max(0, top - margin) : top + height + margin,
                max(0, left - margin) : left + width + margin,
            ] = True
        fate = (
            "appears"
            if label == "person"
            else one_of(rng, ["appears"] * 4 + ["goes"] * 3 + ["swaps"])
        )
        for _ in range(TRIES):
            if not (thing := stage.new_thing(rng, self._palette, label, others)):
                return None
            usual, during = (thing, None) if fate == "goes" else (None, thing)
            if fate == "swaps":
                usual = stage.new_thing(rng, self._palette, label, others, instead_of=thing)
            outline = np.any([stage.outline(one) for one in (usual, during) if one], axis=0)
            if AREA[0] <= outline.mean() <= AREA[1] and not (outline & taken).any():
                one, other = (np.sqrt(stage.albedo_with(x)[outline]) for x in (usual, during))
                if np.abs(one - other).max(1).mean() > LEAST_CONTRAST:
                    return Event(usual, during, outline)
        return None
