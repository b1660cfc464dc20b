"""The page's files, and the JSON API behind it."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from scd_edge.errors import InputError, StoreError
from scd_edge.io.settings import Settings, checked
from scd_edge.monitor.areas import redacted
from scd_edge.monitor.packing import to_jpeg
from scd_edge.monitor.settings import Areas
from scd_edge.service.config import topic_name
from scd_edge.service.protocol import CameraHandle
from scd_edge.service.store.outbox import Outbox
from scd_edge.service.web.metrics import metrics_response
from scd_edge.service.wording import iso_date

STATIC = Path(__file__).parent / "static"
EVENTS_SHOWN = 200


class _Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()  # escaped, since a file's name may not be valid text


class _Choice(Settings):
    id: str | None = None  # one event's, or None for all


def create_app(box: str, handles: Sequence[CameraHandle], unwatched: Sequence[str]) -> Starlette:
    """`unwatched` names the cameras that could not be started, and so have no handle."""
    cameras = {topic_name(camera.name): camera for camera in handles}

    def camera_of(request: Request) -> CameraHandle:
        if request.path_params["camera"] not in cameras:
            raise HTTPException(404, "there is no such camera; see /api/cameras")
        return cameras[request.path_params["camera"]]

    # Those that never wait are async, so that a busy disk cannot take all of their threads.
    async def list_cameras(_: Request) -> Response:
        listed = [_describe(key, camera) for key, camera in cameras.items()]
        return _Json({"name": box, "cameras": listed, "unwatched": unwatched})

    def list_events(request: Request) -> Response:
        events = camera_of(request).events(EVENTS_SHOWN)
        return _Json([e.line | {"since": e.since, "ended": e.ended} for e in events])

    def frame(request: Request) -> Response:
        status = camera_of(request).status()
        picture = status.picture  # while a mask is being saved, it may not have that one yet
        return _jpeg(picture is not None and to_jpeg(redacted(picture, status.areas)))

    def list_refused(request: Request) -> Response:
        return _Json(
            [
                {"receiver": name, "refusal": entry.refusal, "line": entry.line}
                for name, outbox in camera_of(request).outboxes.items()
                for entry in outbox.refused()
            ]
        )

    def event_picture(request: Request) -> Response:
        which = request.path_params["which"]
        known = which in ("before", "after")
        return _jpeg(known and camera_of(request).event_picture(request.path_params["id"], which))

    def command(act: Callable[[CameraHandle, Request, Any], None]) -> Callable[[Request], Any]:
        async def endpoint(request: Request) -> Response:
            try:
                body = json.loads(await request.body() or b"{}")
            except (ValueError, RecursionError):
                raise InputError("the request is not JSON; correct it") from None
            await run_in_threadpool(act, camera_of(request), request, body)
            return _Json({"done": True})

        return endpoint

    async def health(_: Request) -> Response:
        working = not unwatched and all(camera.status().working for camera in handles)
        return _Json({"working": working}, 200 if working else 503)

    accept = command(lambda camera, request, _: camera.accept(request.path_params["id"]))
    dismiss = command(lambda camera, request, _: camera.dismiss(request.path_params["id"]))
    draw = command(lambda camera, _, body: camera.set_areas(checked(Areas, body, "the request")))
    resend = command(lambda camera, _, body: _for_refused(Outbox.resend, camera, body))
    discard = command(lambda camera, _, body: _for_refused(Outbox.discard, camera, body))
    of_camera = [
        Route("/frame.jpg", frame),
        Route("/events", list_events),
        Route("/events/{id}/{which}.jpg", event_picture),
        Route("/events/{id}/accept", accept, methods=["POST"]),
        Route("/events/{id}/dismiss", dismiss, methods=["POST"]),
        Route("/reset", command(lambda camera, *_: camera.reset()), methods=["POST"]),
        Route("/undo", command(lambda camera, *_: camera.undo()), methods=["POST"]),
        Route("/areas", draw, methods=["PUT"]),
        Route("/refused", list_refused),
        Route("/refused/resend", resend, methods=["POST"]),
        Route("/refused/discard", discard, methods=["POST"]),
    ]
    routes = [
        Route("/healthz", health),
        Route("/metrics", lambda _: metrics_response(handles)),
        Route("/api/cameras", list_cameras),
        Mount("/api/cameras/{camera}", routes=of_camera),
        Route("/", lambda _: FileResponse(STATIC / "index.html")),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
    handlers = dict.fromkeys((InputError, HTTPException, ClientDisconnect), _refuse)
    return Starlette(routes=routes, exception_handlers=handlers)


def _for_refused(
    act: Callable[[Outbox, list[str] | None], None], camera: CameraHandle, body: Any
) -> None:
    id_, outboxes = checked(_Choice, body, "the request").id, camera.outboxes.values()
    if not any(id_ in (None, entry.event) for outbox in outboxes for entry in outbox.refused()):
        raise InputError(f"{camera.name} has no such refused event; it may have been sent already")
    for outbox in outboxes:
        act(outbox, None if id_ is None else [id_])
    if camera.status().store_failing:
        raise StoreError("this is in effect, but could not be stored; make room on the disk")


def _describe(key: str, camera: CameraHandle) -> dict[str, Any]:
    status = camera.status()
    return {
        "key": key,
        "name": camera.name,
        "status": status.report.status,
        "working": status.working,
        "time": status.date,
        "time_iso": iso_date(status.date) if status.start is None else None,
        "start": status.start,
        "frames": status.counts["analysed"],
        "revision": status.revision,
        "dwell": status.dwell_s,
        "open": [{"id": change.id, "box": change.box} for change in status.report.open],
        "pending": status.report.pending,
        "drift": status.drift_xy,
        "undo": status.undo,
        "model": dict(zip(("name", "backend", "precision"), status.model, strict=True)),
        "decoder": status.decoder,
        "warnings": status.warnings,
        "store_failing": status.store_failing,
        "receivers": [
            {
                "name": name,
                "waiting": len(outbox),
                "late": outbox.is_late,
                "trouble": outbox.trouble,
                "refused": len(outbox.refused()),
                "dropped": outbox.dropped,
            }
            for name, outbox in camera.outboxes.items()
        ],
        "configured": status.configured.model_dump(),
        "drawn": status.drawn.model_dump(),
    }


def _jpeg(content: bytes | bool | None) -> Response:
    if not content:
        raise HTTPException(404, "there is no such picture; it may not have come yet")
    return Response(content, media_type="image/jpeg")


def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _Json({"error": error.detail}, error.status_code)
    return _Json({"error": str(error)}, 507 if isinstance(error, StoreError) else 400)
