"""The page's files, and the JSON API behind it."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from scd_edge.errors import InputError, StoreError
from scd_edge.io.settings import checked
from scd_edge.monitor.packing import to_jpeg
from scd_edge.monitor.settings import Areas
from scd_edge.service.config import topic_name
from scd_edge.service.protocol import CameraHandle
from scd_edge.service.web.metrics import metrics_response

STATIC = Path(__file__).parent / "static"
EVENTS_SHOWN = 200


class _Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()  # escaped, since a file's name may not be valid text


def create_app(box: str, handles: Sequence[CameraHandle]) -> Starlette:
    cameras = {topic_name(camera.name): camera for camera in handles}

    def camera_of(request: Request) -> CameraHandle:
        if request.path_params["camera"] not in cameras:
            raise HTTPException(404, "there is no such camera; see /api/cameras")
        return cameras[request.path_params["camera"]]

    def list_cameras(_: Request) -> Response:
        listed = [_describe(key, camera) for key, camera in cameras.items()]
        return _Json({"name": box, "cameras": listed})

    def list_events(request: Request) -> Response:
        events = camera_of(request).events(EVENTS_SHOWN)
        return _Json([e.line | {"since": e.since, "ended": e.ended} for e in events])

    def frame(request: Request) -> Response:
        picture = camera_of(request).status().picture
        return _jpeg(None if picture is None else to_jpeg(picture))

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

    def health(_: Request) -> Response:
        working = all(camera.status().working for camera in handles)
        return _Json({"working": working}, 200 if working else 503)

    accept = command(lambda camera, request, _: camera.accept(request.path_params["id"]))
    draw = command(lambda camera, _, body: camera.set_areas(checked(Areas, body, "the request")))
    of_camera = [
        Route("/frame.jpg", frame),
        Route("/events", list_events),
        Route("/events/{id}/{which}.jpg", event_picture),
        Route("/events/{id}/accept", accept, methods=["POST"]),
        Route("/reset", command(lambda camera, *_: camera.reset()), methods=["POST"]),
        Route("/undo", command(lambda camera, *_: camera.undo()), methods=["POST"]),
        Route("/areas", draw, methods=["PUT"]),
    ]
    routes = [
        Route("/healthz", health),
        Route("/metrics", lambda _: metrics_response(handles)),
        Route("/api/cameras", list_cameras),
        Mount("/api/cameras/{camera}", routes=of_camera),
        Route("/", lambda _: FileResponse(STATIC / "index.html")),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
    return Starlette(
        routes=routes, exception_handlers={InputError: _refuse, HTTPException: _refuse}
    )


def _describe(key: str, camera: CameraHandle) -> dict[str, Any]:
    status = camera.status()
    return {
        "key": key,
        "name": camera.name,
        "status": status.report.status,
        "time": status.date,
        "frames": status.counts["analysed"],
        "revision": status.revision,
        "dwell": status.dwell_s,
        "open": [{"id": change.id, "box": change.box} for change in status.report.open],
        "pending": status.report.pending,
        "drift": status.drift_xy,
        "undo": status.undo,
        "warnings": status.warnings,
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
