"""The page's files, and the JSON API behind it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from scd_edge.errors import InputError
from scd_edge.io.settings import checked
from scd_edge.service.camera import Camera
from scd_edge.service.config import Areas, topic_name
from scd_edge.service.loop import Loop
from scd_edge.service.store.packing import to_jpeg
from scd_edge.service.web.metrics import metrics_response

STATIC = Path(__file__).parent / "static"
EVENTS_SHOWN = 200
AREA_KEYS = set(Areas.model_fields)


class _Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()  # escaped, since a file's name may not be valid text


def create_app(box: str, loops: list[Loop]) -> Starlette:
    cameras = {topic_name(loop.camera.name): loop.camera for loop in loops}

    def camera_of(request: Request) -> Camera:
        if request.path_params["camera"] not in cameras:
            raise HTTPException(404, "there is no such camera; see /api/cameras")
        return cameras[request.path_params["camera"]]

    def list_cameras(_: Request) -> Response:
        listed = [_describe(key, camera) for key, camera in cameras.items()]
        return _Json({"name": box, "cameras": listed})

    def list_events(request: Request) -> Response:
        events = camera_of(request).state.latest(EVENTS_SHOWN)
        return _Json([e.line | {"since": e.since, "ended": e.ended} for e in events])

    def frame(request: Request) -> Response:
        picture = camera_of(request).sight.picture
        return _jpeg(None if picture is None else to_jpeg(picture))

    def event_picture(request: Request) -> Response:
        which = request.path_params["which"]
        known = which in ("before", "after")
        return _jpeg(known and camera_of(request).event_picture(request.path_params["id"], which))

    def command(act: Callable[[Camera, Request, Any], None]) -> Callable[[Request], Any]:
        async def endpoint(request: Request) -> Response:
            try:
                body = json.loads(await request.body() or b"{}")
            except (ValueError, RecursionError):
                raise InputError("the request is not JSON; correct it") from None
            await run_in_threadpool(act, camera_of(request), request, body)
            return _Json({"done": True})

        return endpoint

    def health(_: Request) -> Response:
        working = not any(loop.stalled or loop.failure for loop in loops)
        return _Json({"working": working}, 200 if working else 503)

    accept = command(lambda camera, request, _: camera.accept(request.path_params["id"]))
    draw = command(lambda camera, _, body: camera.draw(checked(Areas, body, "the request")))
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
        Route("/metrics", lambda _: metrics_response(list(cameras.values()))),
        Route("/api/cameras", list_cameras),
        Mount("/api/cameras/{camera}", routes=of_camera),
        Route("/", lambda _: FileResponse(STATIC / "index.html")),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
    return Starlette(
        routes=routes, exception_handlers={InputError: _refuse, HTTPException: _refuse}
    )


def _describe(key: str, camera: Camera) -> dict[str, Any]:
    sight, undos = camera.sight, camera.state.undos
    return {
        "key": key,
        "name": camera.name,
        "status": sight.report.status,
        "time": camera.date,
        "frames": camera.counts["analysed"],
        "revision": camera.state.revision,
        "dwell": camera.settings.dwell,
        "open": [{"id": change.id, "box": change.box} for change in sight.report.open],
        "pending": sight.report.pending,
        "drift": sight.drift_xy,
        "undo": undos[-1].kind if undos else None,
        "configured": camera.configured.model_dump(include=AREA_KEYS),
        "drawn": camera.drawn.model_dump(),
    }


def _jpeg(content: bytes | bool | None) -> Response:
    if not content:
        raise HTTPException(404, "there is no such picture; it may not have come yet")
    return Response(content, media_type="image/jpeg")


def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _Json({"error": error.detail}, error.status_code)
    return _Json({"error": str(error)}, 400)
