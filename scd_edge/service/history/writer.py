"""Adding a moment to the history. Its picture is not kept."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from scd_edge.detection.detector import Detector
from scd_edge.errors import ModelError
from scd_edge.monitor.cells import cell_maxima, resampled
from scd_edge.monitor.match import View
from scd_edge.monitor.scene import Settled
from scd_edge.service.history.encoders import Encoders
from scd_edge.service.store.database import Database
from scd_edge.service.store.moments import Moment, Moments

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Times:
    source_s: float
    origin_s: float  # the Unix time of the source's time 0
    watched_s: float

    @property
    def date(self) -> float:
        return self.source_s + self.origin_s


class HistoryWriter:
    def __init__(self, database: Database, detector: Detector) -> None:
        assert database.folder is not None
        self._moments, self._encoders = Moments(database), Encoders(database.folder)
        self._detector, self._folder = detector, database.folder
        self._complaints: set[str] = set()

    def record(self, times: Times, settled: Settled) -> None:
        encoder, last = self._detector.encoder_id, self._moments.last()
        with self._leaving_a_gap():
            self._encoders.keep(self._detector)
        has_stepped = False
        if last and last.encoder != encoder:
            # The same picture in the old codes too, which joins the two parts of the history.
            with self._leaving_a_gap():
                shape, picture = last.shape, settled.view.picture
                in_old_codes = Settled(
                    View(self._encoders.encode(picture, last), picture),
                    unusual=resampled(settled.unusual, shape),
                    hidden=np.zeros(shape, bool),
                    since_s=np.full(shape, times.source_s),
                )
                old = self._encoders.detector(last.encoder)
                has_stepped = self._add(last.encoder, old, times, in_old_codes, last)
        if self._add(encoder, self._detector, times, settled, last) or has_stepped:
            for earlier in self._moments.last_of_each_encoder():
                if earlier.encoder != encoder:
                    with self._leaving_a_gap():
                        self._copy(times, settled, earlier)

    def _add(
        self, encoder: str, detector: Detector, times: Times, settled: Settled, last: Moment | None
    ) -> bool:
        """Returns whether anything has changed since `last`."""
        codes, unusual, hidden = settled.view.codes, settled.unusual, settled.hidden
        step = np.zeros_like(unusual)
        if last and last.kind == (encoder, *unusual.shape):
            last_codes, was_unusual = self._moments.codes(last), self._moments.unusual(last)
            codes = np.where(hidden[..., None], last_codes, codes)
            unusual = np.where(hidden, was_unusual, unusual)
            # A cell that matched a reference both times differs only in its light.
            if (suspects := was_unusual | unusual).any():
                score = cell_maxima(detector.backend.compare(last_codes, codes), unusual.shape)
                step = suspects & (score > detector.threshold)
        elif last and last.encoder == encoder:
            step[:] = True  # the view has another shape
        # A change counts only once it has stayed, but it began before that.
        began_s = float(np.median(settled.since_s[step])) if step.any() else times.source_s
        dates = times.date, began_s + times.origin_s, times.watched_s
        self._moments.add(dates, encoder, codes, unusual, step)
        return bool(step.any())

    def _copy(self, times: Times, settled: Settled, like: Moment) -> None:
        """After each step, so that any date can be compared with an earlier one in its codes."""
        hidden = resampled(settled.hidden, like.shape)[..., None]
        own = self._encoders.encode(settled.view.picture, like)
        codes = np.where(hidden, self._moments.codes(like), own)
        unusual = resampled(settled.unusual, like.shape)
        dates = times.date, None, times.watched_s
        self._moments.add(dates, like.encoder, codes, unusual, np.zeros_like(unusual))

    @contextmanager
    def _leaving_a_gap(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ModelError) as error:
            if str(error) not in self._complaints:
                log.error("the history in %s has a gap: %s", self._folder, error)
            self._complaints.add(str(error))
