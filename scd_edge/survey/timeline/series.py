"""Playing a series to a `Monitor`, and keeping the story of each change that it reports."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from scd_edge.detection.detector import Detector
from scd_edge.errors import ShapeError
from scd_edge.io.images import size_of
from scd_edge.monitor.cells import box_around, cells_in, grown, is_solid
from scd_edge.monitor.events import ChangeEvent
from scd_edge.monitor.health import examine
from scd_edge.monitor.monitor import Monitor
from scd_edge.survey.pictures import SMALL_SIDE, Album, close_up, shrunk
from scd_edge.survey.timeline.steadying import Steadier

# The monitor counts in seconds, and a series in frames, however far apart they are. So each frame
# is shown for one turn: as it starts, and again when the monitor's short waits are over.
TURN_S, AGAIN_S = 10, 5
NEVER = np.iinfo(np.int32).max


@dataclass(frozen=True)
class Moment:
    time_s: float
    fault: str = ""  # why its frame was not compared


@dataclass
class Story:
    """One change. Its turns count the frames that were played."""

    event: ChangeEvent  # the first
    first_turns: np.ndarray  # for each cell, when it became part of the change, or NEVER
    album: Album
    gone_turn: int = NEVER
    grown_turn: int = 0
    pictured_turn: int = 0
    pictures: dict[str, str] = field(default_factory=dict)

    @property
    def cells(self) -> np.ndarray:
        return self.first_turns < NEVER

    @property
    def came_turn(self) -> int:
        return int(self.first_turns.min())

    def is_part_of(self, other: "Story") -> bool:
        """It came as the other grew, joins it within its box, and lasts as long."""
        is_inside = cells_in(box_around(other.cells), self.cells.shape)[self.cells].mean() > 0.5
        return bool(
            other.came_turn <= self.came_turn < other.grown_turn
            and self.gone_turn == other.gone_turn
            and is_inside
            and grown(other.cells, 1)[self.cells].any()
        )


class Series:
    def __init__(
        self, detector: Detector, stay: int, ignore: list[list[tuple[float, float]]], album: Album
    ) -> None:
        """A change counts once it is in `stay` frames in a row."""
        self._detector, self._stay, self.album = detector, stay, album
        self._monitor = Monitor(stay * TURN_S - AGAIN_S, ignore=ignore, detector=detector)
        self._steadier: Steadier | None = None
        self._stories: dict[str, Story] = {}
        self.moments: list[Moment] = []  # of every frame
        self.turns: list[Moment] = []  # of those that were played
        self.last_picture: np.ndarray | None = None

    @property
    def size_wh(self) -> tuple[int, int]:
        assert self._steadier
        return self._steadier.first.size_wh

    def add(self, rgb: np.ndarray, time_s: float) -> None:
        picture, fault = self._steadied(rgb)
        if picture is not None:
            fault = self._play(picture, len(self.turns))
            self.turns.append(Moment(time_s, fault))
            if self._steadier and not fault:
                self._steadier.keep(picture)
                self.last_picture = picture
        self.moments.append(Moment(time_s, fault))

    def finish(self) -> list[Story]:
        """In the order of their coming. What came at the very end gets the benefit of the doubt."""
        for extra in range(self._stay - 1):
            if self.last_picture is not None:
                self._play(self.last_picture, len(self.turns) + extra)
        stories = (story for story in self._stories.values() if story.came_turn < len(self.turns))
        wholes: list[Story] = []
        for story in sorted(stories, key=lambda story: -story.cells.sum()):
            if whole := next((whole for whole in wholes if story.is_part_of(whole)), None):
                whole.first_turns = np.minimum(whole.first_turns, story.first_turns)
            else:
                wholes.append(story)
        return sorted(wholes, key=lambda story: story.came_turn)

    def _steadied(self, rgb: np.ndarray) -> tuple[np.ndarray | None, str]:
        try:
            frame = self._detector.encode(rgb, self._steadier.first if self._steadier else None)
        except ShapeError:
            return None, "another shape"
        if blindness := examine(frame.picture)[0]:
            return None, blindness
        if not self._steadier:
            self._steadier = Steadier(self._detector, frame)
            return frame.picture, ""
        picture = self._steadier.laid(frame)
        return picture, "another view" * (picture is None)

    def _play(self, picture: np.ndarray, turn: int) -> str:
        for time_s in (turn * TURN_S, turn * TURN_S + AGAIN_S):
            report = self._monitor.update(picture, time_s)
            # Events tell only of much growth, and the open changes of all.
            for event in (*report.events, *report.open):
                if isinstance(event, ChangeEvent) and not event.preset:
                    self._note(event, picture, turn)
        return report.blindness or ""

    def _note(self, event: ChangeEvent, picture: np.ndarray, turn: int) -> None:
        if not (story := self._stories.get(event.id)):
            first_turns = np.full(event.cells.shape, NEVER, np.int32)
            album = Album(self.album.out, (self.album.subject, len(self._stories)))
            story = self._stories[event.id] = Story(event, first_turns, album)
        if event.type == "end":
            story.gone_turn = turn
        elif (fresh := event.cells & ~story.cells).any():
            story.first_turns[fresh], story.pictured_turn = self._arrivals(fresh, turn), turn
            if story.pictures:  # what joins it later does not make it older
                story.first_turns[fresh] = story.first_turns[fresh].clip(
                    story.first_turns[~fresh].min()
                )
            if is_solid(fresh):  # a few more cells along its edge are no growth
                story.grown_turn = int(np.median(story.first_turns[fresh]))
            self._save_pictures(story, self._monitor.picture_before(event), picture)

    def _arrivals(self, cells: np.ndarray, turn: int) -> np.ndarray:
        """The turn in which each took its present look. A stray cell does not count as earlier."""
        settled = self._monitor.scene and self._monitor.scene.settled()
        latest = turn - self._stay + 1
        if not settled:
            return np.full(np.count_nonzero(cells), latest)
        turns = np.minimum(settled.since_s[cells] // TURN_S, latest)
        return turns.clip(np.quantile(turns, 0.1, method="higher"))

    def _save_pictures(self, story: Story, before: np.ndarray, after: np.ndarray) -> None:
        before, after = (shrunk(picture, self.size_wh, SMALL_SIDE) for picture in (before, after))
        mask, album = mask_at(story.cells, size_of(after)), story.album
        story.pictures = {
            "before": album.save("before", before),
            "after": album.save("after", after),
            "mask": album.save_mask(mask),
            "close-up": album.save(
                "close-up", close_up(before, after, mask, box_around(story.cells))
            ),
        }


def mask_at(cells: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    """255 in these cells, at this size."""
    return cv2.resize(cells * np.uint8(255), size_wh, interpolation=cv2.INTER_NEAREST_EXACT)
