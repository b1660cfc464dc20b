"""A camera's past as grids of codes, and the questions that they answer."""

import logging
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from scd_edge import hamming
from scd_edge.detection.change import Box, Change
from scd_edge.detection.detector import Detector
from scd_edge.errors import InputError, ModelError
from scd_edge.inference.bundle import CHECK_FILE, graph_file, parts_of, write_bundle
from scd_edge.inference.catalogue import MANIFEST_FILE
from scd_edge.io.images import require_same_shape, resize, size_of
from scd_edge.monitor.cells import box_around, cell_maxima, cells_in, grown
from scd_edge.monitor.match import View
from scd_edge.monitor.monitor import Settled
from scd_edge.service.store.database import Database
from scd_edge.service.store.packing import pack_cells, unpack_cells

log = logging.getLogger(__name__)

# A step counts in a region if it covers this many cells of it, or half of a smaller region.
MIN_STEP_CELLS = 4
MOMENT = "number, time, encoder, rows, columns"


@dataclass(frozen=True)
class Times:
    source_s: float
    origin_s: float  # the Unix time of the source's time 0
    watched_s: float


@dataclass(frozen=True)
class Moment:
    number: int
    time: float
    encoder: str  # unlike codes are never compared
    rows: int
    columns: int

    @property
    def kind(self) -> tuple[str, int, int]:
        return self.encoder, self.rows, self.columns


@dataclass(frozen=True)
class Step:
    """A change between two moments in a row."""

    last_unchanged: float
    first_changed: float
    box: Box
    share: float  # of the region that was asked about


class History:
    def __init__(self, database: Database) -> None:
        assert database.folder is not None
        self._database, self._encoders = database, database.folder / "encoders"
        self._detectors: dict[str, Detector] = {}

    def record(self, detector: Detector, times: Times, settled: Settled) -> None:
        """Add a moment. Its picture is not kept."""
        try:
            self._keep(detector)
            last = self._last()
            if last and last.encoder != detector.encoder_id:
                # The same picture in the old codes too, which joins the two parts of the history.
                shape, picture = (last.rows, last.columns), settled.view.picture
                in_old_codes = Settled(
                    View(self._encoded(picture, last), picture),
                    unusual=unpack_cells(pack_cells(settled.unusual), shape),
                    hidden=np.zeros(shape, bool),
                    since_s=np.full(shape, times.source_s),
                )
                self._add(self._detector(last.encoder), times, in_old_codes)
        except (OSError, ModelError) as error:
            log.error("the history in %s has a gap: %s", self._encoders.parent, error)
        self._add(detector, times, settled)

    @cached_property
    def moments(self) -> list[Moment]:
        """In the order in which they were recorded."""
        rows = self._database.rows(f"SELECT {MOMENT} FROM moments ORDER BY number")
        if not rows:
            raise InputError(f"{self._database.folder} holds no history yet; let scd-run watch")
        return [Moment(*row) for row in rows]

    def steps(self, region: Box) -> list[Step]:
        """When this region changed. Each step was worked out from codes as it was recorded."""
        query = "SELECT number, began, step FROM moments WHERE step NOT NULL"
        stored = {number: rest for number, *rest in self._database.rows(query)}
        moments, steps = self.moments, []
        for index, moment in enumerate(moments):
            if not index or moment.number not in stored:
                continue
            (began, step), asked = stored[moment.number], cells_in(region, moment.kind[1:])
            cells = unpack_cells(step, asked.shape) & asked
            if (count := int(cells.sum())) >= min(MIN_STEP_CELLS, asked.sum() / 2):
                earlier = (moments[i].time for i in range(index - 1, -1, -1))
                unchanged = next((time for time in earlier if time < began), moments[0].time)
                steps.append(Step(unchanged, began, box_around(cells), count / int(asked.sum())))
        return steps

    def difference(self, one_time: float, other_time: float) -> tuple[Moment, Moment, Change]:
        """What differs between the last moments at or before two times."""
        first, last = sorted(map(self._index_at, (one_time, other_time)))
        if first == last:
            raise InputError(
                "the history has no moment between those dates; give dates further apart"
            )
        span, end = self.moments[first : last + 1], self.moments[last]
        # Where the encoder or the grid changed on the way, each stretch is compared by itself.
        runs = [list(run) for _, run in groupby(span, lambda moment: moment.kind)]
        if span[0].kind == end.kind:
            runs = [span]
        size, score = (2 * end.columns, 2 * end.rows), np.zeros(1, np.float32)
        threshold = self._detector(end.encoder).threshold
        for run in runs:
            detector = self._detector(run[0].encoder)
            found = detector.backend.compare(self._codes(run[0]), self._codes(run[-1]))
            suspects = grown(self._unusual(run[0]) | self._stepped(run), 1)
            found = found * suspects.repeat(2, 0).repeat(2, 1)
            score = np.maximum(score, resize(found, size) * (threshold / detector.threshold))
        return span[0], end, Change(score, size, threshold)

    def most_like(self, picture: np.ndarray, region: Box, count: int) -> list[tuple[Moment, float]]:
        """The moments nearest to a picture within a region, with their share of differing bits."""
        require_same_shape((self.moments[-1].columns, self.moments[-1].rows), size_of(picture))
        queries, found = {}, []
        for moment in self.moments:
            if moment.kind not in queries:
                asked = cells_in(region, (moment.rows, moment.columns))
                window = tuple(slice(axis.min(), axis.max() + 1) for axis in asked.nonzero())
                queries[moment.kind] = window, self._encoded(picture, moment)[window].ravel()
            window, query = queries[moment.kind]
            bits = hamming.distance(self._codes(moment)[window].ravel(), query)
            found.append((moment, float(bits) / (8 * query.size)))
        return sorted(found, key=lambda item: item[1])[:count]

    def _add(self, detector: Detector, times: Times, settled: Settled) -> None:
        codes, unusual, hidden = settled.view.codes, settled.unusual, settled.hidden
        last, step = self._last(), np.zeros_like(unusual)
        if last and last.kind == (detector.encoder_id, *unusual.shape):
            last_codes, was_unusual = self._codes(last), self._unusual(last)
            codes = np.where(hidden[..., None], last_codes, codes)
            unusual = np.where(hidden, was_unusual, unusual)
            # A cell that matched a reference both times differs only in its light.
            if (suspects := was_unusual | unusual).any():
                score = cell_maxima(detector.backend.compare(last_codes, codes), unusual.shape)
                step = suspects & (score > detector.threshold)
        elif last and last.encoder == detector.encoder_id:
            step[:] = True  # the view has another shape
        # A change counts only once it has stayed, but it began before that.
        began_s = float(np.median(settled.since_s[step])) if step.any() else times.source_s
        row: list[object] = [
            times.source_s + times.origin_s,
            began_s + times.origin_s,
            times.watched_s,
        ]
        row += [detector.encoder_id, *unusual.shape, pack_cells(unusual), pack_cells(step)]
        self._database.write(
            [
                ("INSERT INTO moments VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row),
                ("INSERT INTO codes VALUES (last_insert_rowid(), ?)", [codes.tobytes()]),
            ]
        )

    def _keep(self, detector: Detector) -> None:
        """Copy the encoder into the store, as a bundle, so that its codes outlive an upgrade."""
        backend, folder = detector.backend, self._encoders / detector.encoder_id
        if not (folder / MANIFEST_FILE).is_file():
            assert backend.bundle is not None
            files = {
                graph_file("cpu", p): backend.bundle.graph(backend.target, p)
                for p in parts_of(backend.spec)
            }
            files[CHECK_FILE] = backend.bundle.read(CHECK_FILE)
            write_bundle(folder, detector.spec, {"cpu": backend.precision}, files)

    def _detector(self, encoder: str) -> Detector:
        if encoder not in self._detectors:
            self._detectors[encoder] = Detector(self._encoders / encoder, "onnxruntime")
            self._detectors[encoder].encoder_id = encoder  # as the release that kept it named it
        return self._detectors[encoder]

    def _encoded(self, picture: np.ndarray, like: Moment) -> np.ndarray:
        detector = self._detector(like.encoder)
        cell_px = detector.spec.cell_px
        return detector.backend.encode(
            resize(picture, (like.columns * cell_px, like.rows * cell_px))
        )

    def _last(self) -> Moment | None:
        rows = self._database.rows(f"SELECT {MOMENT} FROM moments ORDER BY number DESC LIMIT 1")
        return Moment(*rows[0]) if rows else None

    def _index_at(self, time: float) -> int:
        order = sorted(range(len(self.moments)), key=lambda index: self.moments[index].time)
        place = bisect_right(order, time, key=lambda index: self.moments[index].time)
        return order[max(place - 1, 0)]

    def _codes(self, moment: Moment) -> np.ndarray:
        content = self._database.one("SELECT codes FROM codes WHERE moment = ?", moment.number)
        if content is None:
            raise InputError("the oldest history was dropped while it was read; ask again")
        return np.frombuffer(content, np.uint8).reshape(moment.rows, moment.columns, -1)

    def _unusual(self, moment: Moment) -> np.ndarray:
        content = self._database.one("SELECT unusual FROM moments WHERE number = ?", moment.number)
        return unpack_cells(content, (moment.rows, moment.columns))

    def _stepped(self, run: list[Moment]) -> np.ndarray:
        """The cells that changed at any step of these moments."""
        query = "SELECT step FROM moments WHERE number > ? AND number <= ? AND step NOT NULL"
        cells = np.zeros((run[0].rows, run[0].columns), bool)
        for (step,) in self._database.rows(query, run[0].number, run[-1].number):
            cells |= unpack_cells(step, cells.shape)
        return cells
