"""A whole survey: which pairs are compared, in what order, and a row for every input."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from scd_edge.errors import InputError, ShapeError
from scd_edge.inference.catalogue import DEFAULT_MODEL
from scd_edge.io.images import WORKING_SIDE
from scd_edge.survey import route
from scd_edge.survey.comparing import PairResult, Task, compare_pair
from scd_edge.survey.inputs import Inputs, PhotoPair, Shot
from scd_edge.survey.pairing import EncodedPhoto, encode_photo, pair_photos
from scd_edge.survey.rows import Row
from scd_edge.survey.workers import DetectorChoice, Workers

Progress = Callable[[str, int], AbstractContextManager[Callable[[int, str], None]]]
Outcome = PairResult | InputError
GUIDE = DetectorChoice(DEFAULT_MODEL, "onnxruntime", None, False, 1, False, WORKING_SIDE)
# Namesakes that share less of their view, or differ in more of it, may be two stops on a walk.
TRUSTED_OVERLAP, TRUSTED_AREA = 0.8, 0.2
COMPARED = 2  # the highest of `_rank`


@dataclass
class Survey:
    inputs: Inputs
    workers: Workers
    choice: DetectorChoice
    progress: Progress
    out: Path | None
    overlays: bool
    ignore: np.ndarray | None
    _codes: dict[Shot, np.ndarray] = field(default_factory=dict)

    def rows(self) -> Iterator[Row]:
        """Each as soon as it is settled. The last are those that have no later photo."""
        before, after, rows = self.inputs.before, self.inputs.after, []
        for shot, fault in after.faults.items():
            yield Row("not compared", None, shot, reason=fault)
        for row in self._pairs():
            rows.append(row)
            yield row
        listed = {row.before for row in rows}
        for shot, fault in before.faults.items():
            if shot not in listed:
                yield Row("not compared", shot, None, reason=fault)
        if self.inputs.are_videos:
            route.mark_repeats(rows, self._codes)
            yield from self._not_revisited(route.missed_stretches(before.shots, rows, self._codes))
        else:
            listed |= set(before.faults)
            yield from self._not_revisited([[s] for s in before.shots if s not in listed])

    def _pairs(self) -> Iterator[Row]:
        """Namesakes first. The doubtful ones, and photos with none, then look for a partner."""
        inputs = self.inputs
        doubted: dict[Shot, tuple[PhotoPair, Outcome]] = {}
        taken: set[Shot | None] = set()
        for pair, outcome in self._compared(inputs.namesakes):
            if _is_doubtful(outcome) and not inputs.by_name_alone:
                doubted[pair.after] = pair, outcome
            else:
                taken.add(pair.before)
                yield _row(pair, outcome)
        named = {pair.after for pair in inputs.namesakes}
        seeking = [shot for shot in inputs.after.shots if shot in doubted or shot not in named]
        if inputs.by_name_alone or not seeking:
            return
        earlier, faults = self._encoded(inputs.before.shots)
        inputs.before.faults |= faults
        later, faults = self._encoded(seeking)
        for shot, fault in faults.items():
            yield Row("not compared", None, shot, reason=fault)
        with self.progress("pairing", len(later)) as report:
            found = pair_photos(earlier, later, taken, lambda done: report(done, ""))
        fresh = [p for p in found if p.after not in doubted or _is_rival(p, *doubted[p.after])]
        outcomes, is_fresh = self._compared(fresh), set(fresh)
        for pair in found:
            tried = [doubted[pair.after]] if pair.after in doubted else []
            tried += [next(outcomes)] if pair in is_fresh else []
            # If both could be compared, it is the second whose mask is on disk.
            best = max(tried, key=lambda each: _rank(each[1]))
            yield _row(*(tried[-1] if _rank(tried[-1][1]) == COMPARED else best))
        next(outcomes, None)  # which ends its progress bar

    def _not_revisited(self, stretches: list[list[Shot]]) -> Iterator[Row]:
        middles = [PhotoPair(None, shots[len(shots) // 2]) for shots in stretches]
        outcomes = self._compared(middles, attempt="\0earlier")
        for (_, outcome), shots in zip(outcomes, stretches, strict=True):
            if isinstance(outcome, InputError):
                yield Row("not compared", shots[0], None, reason=str(outcome))
                continue
            outcome.dates = outcome.dates[::-1]
            kind = (
                "frame shows this part of the earlier video"
                if self.inputs.are_videos
                else "photo is paired with it"
            )
            until_s = shots[-1].time_s if len(shots) > 1 else None
            yield Row("not revisited", shots[0], None, outcome, None, f"no later {kind}", until_s)

    def _compared(
        self, pairs: list[PhotoPair], attempt: str = ""
    ) -> Iterator[tuple[PhotoPair, Outcome]]:
        named = {pair.after for pair in self.inputs.namesakes}

        def task(pair: PhotoPair) -> Task:
            is_second = pair.after in named and pair.paired_by != "name"
            return Task(
                pair, self.out, self.overlays, self.ignore, attempt or "\0again" * is_second
            )

        tasks = map(task, pairs)
        with self.progress("comparing", len(pairs)) as report:
            for done, outcome in enumerate(self.workers.map(compare_pair, self.choice, tasks)):
                report(done, "")
                yield pairs[done], outcome

    def _encoded(self, shots: list[Shot]) -> tuple[list[EncodedPhoto], dict[Shot, str]]:
        photos, faults = [], {}
        with self.progress("reading", len(shots)) as report:
            results = self.workers.map(encode_photo, GUIDE, ((shot, self.out) for shot in shots))
            for done, photo in enumerate(results):
                report(done, "")
                if isinstance(photo, InputError):
                    faults[shots[done]] = str(photo)
                else:
                    photos.append(photo)
                    self._codes[photo.shot] = photo.codes
        return photos, faults


def _row(pair: PhotoPair, outcome: Outcome) -> Row:
    if isinstance(outcome, InputError):
        return Row("not compared", pair.before, pair.after, reason=str(outcome))
    return Row.of(pair, outcome)


def _rank(outcome: Outcome) -> int:
    """How much it tells."""
    if isinstance(outcome, InputError):
        return 0
    return COMPARED if outcome.is_compared else int(outcome.verdict == "not sure")


def _is_doubtful(outcome: Outcome) -> bool:
    if isinstance(outcome, InputError):
        return isinstance(outcome, ShapeError)
    return outcome.area is None or outcome.area > TRUSTED_AREA or outcome.overlap < TRUSTED_OVERLAP


def _is_rival(found: PhotoPair, named: PhotoPair, outcome: Outcome) -> bool:
    """A guess does not oust a namesake that shows the same place."""
    is_other = found.before not in (None, named.before)
    return is_other and (found.paired_by == "appearance" or _rank(outcome) < COMPARED)
