"""Each camera's figures, for Prometheus."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.responses import Response

from scd_edge.monitor.events import Blindness
from scd_edge.service.camera import Camera

STATUSES = ("learning", "clear", "changed", *get_args(Blindness))
Figure = Callable[[Camera], float | None]


def _frame_age(camera: Camera) -> float | None:
    taken_at_s = camera.sight.taken_at_s
    return None if taken_at_s is None else time.monotonic() - taken_at_s


def _free_bytes(camera: Camera) -> float | None:
    with suppress(OSError):
        if folder := camera.state.database.folder:
            return shutil.disk_usage(folder).free
    return None


COUNTERS: dict[str, tuple[str, Figure]] = {
    "frames_received": ("Frames from a live source", lambda c: c.source.counts["received"]),
    "frames_analysed": ("Frames analysed", lambda c: c.counts["analysed"]),
    "frames_damaged": ("Frames that arrived damaged", lambda c: c.source.counts["damaged"]),
    "reconnects": ("Attempts to connect again", lambda c: c.source.counts["reconnects"]),
    "analysis_seconds": ("Time spent analysing frames", lambda c: c.busy_s),
    "changes": ("Changes announced", lambda c: c.counts["changes"]),
}
GAUGES: dict[str, tuple[str, Figure]] = {
    "open_changes": ("Changes that are open", lambda c: len(c.sight.report.open)),
    "frame_age_seconds": ("Time since the last analysed frame", _frame_age),
    "events_waiting": (
        "Events that a receiver has yet to get",
        lambda c: sum(map(len, c.state.outboxes.values())),
    ),
    "store_failing": ("1 while the store cannot be written", lambda c: c.state.database.failing),
    "free_bytes": ("Free space beside the store", _free_bytes),
}


class _Cameras(Collector):
    def __init__(self, cameras: list[Camera]) -> None:
        self._cameras = {
            camera.name.encode(errors="replace").decode(): camera for camera in cameras
        }

    def collect(self) -> Iterator[Metric]:
        for kind, figures in ((CounterMetricFamily, COUNTERS), (GaugeMetricFamily, GAUGES)):
            for name, (meaning, figure) in figures.items():
                family = kind(f"scd_{name}", meaning, labels=["camera"])
                for label, camera in self._cameras.items():
                    if (value := figure(camera)) is not None:
                        family.add_metric([label], value)
                yield family
        status = GaugeMetricFamily(
            "scd_status", "1 for the present one", labels=["camera", "status"]
        )
        model = GaugeMetricFamily(
            "scd_model_info", "What runs", labels=["camera", "model", "backend", "precision"]
        )
        for label, camera in self._cameras.items():
            for name in STATUSES:
                status.add_metric([label, name], name == camera.sight.report.status)
            backend = camera.models.mask.backend
            model.add_metric([label, backend.spec.name, backend.name, backend.precision], 1)
        yield from (status, model)


def metrics_response(cameras: list[Camera]) -> Response:
    registry = CollectorRegistry()
    registry.register(_Cameras(cameras))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type="text/plain; version=0.0.4")
