"""Each camera's figures, for Prometheus."""

from collections.abc import Callable, Iterator, Sequence
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.responses import Response

from scd_edge.monitor.events import Blindness
from scd_edge.service.protocol import CameraHandle

STATUSES = ("learning", "clear", "changed", *get_args(Blindness))
Figure = Callable[[CameraHandle], float | None]


COUNTERS: dict[str, tuple[str, Figure]] = {
    "frames_received": ("Frames from a live source", lambda c: c.status().counts["received"]),
    "frames_analysed": ("Frames analysed", lambda c: c.status().counts["analysed"]),
    "frames_damaged": ("Frames that arrived damaged", lambda c: c.status().counts["damaged"]),
    "reconnects": ("Attempts to connect again", lambda c: c.status().counts["reconnects"]),
    "analysis_seconds": ("Time spent analysing frames", lambda c: c.status().counts["analysis_s"]),
    "changes": ("Changes announced", lambda c: c.status().counts["changes"]),
    "events_dropped": (
        "Events that a full outbox dropped",
        lambda c: sum(outbox.dropped for outbox in c.outboxes.values()),
    ),
}
GAUGES: dict[str, tuple[str, Figure]] = {
    "working": ("0 if the camera's thread has failed, or is stuck", lambda c: c.status().working),
    "warnings": ("Warnings that the page shows", lambda c: len(c.status().warnings)),
    "open_changes": ("Changes that are open", lambda c: len(c.status().report.open)),
    "frame_age_seconds": ("Time since the last analysed frame", lambda c: c.status().picture_age_s),
    "events_waiting": (
        "Events that a receiver has yet to get",
        lambda c: sum(map(len, c.outboxes.values())),
    ),
    "events_refused": (
        "Events that a receiver refused, and that are set aside",
        lambda c: sum(len(outbox.refused()) for outbox in c.outboxes.values()),
    ),
    "store_failing": ("1 while the store cannot be written", lambda c: c.status().store_failing),
    "free_bytes": ("Free space beside the store", lambda c: c.free_bytes()),
}


class _Cameras(Collector):
    def __init__(self, cameras: Sequence[CameraHandle]) -> None:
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
                status.add_metric([label, name], name == camera.status().report.status)
            model.add_metric([label, *camera.status().model], 1)
        yield from (status, model)


def metrics_response(cameras: Sequence[CameraHandle]) -> Response:
    registry = CollectorRegistry()
    registry.register(_Cameras(cameras))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type="text/plain; version=0.0.4")
