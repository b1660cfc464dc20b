"""The routes of the JSON API behind the page."""

import time
import uuid
from collections.abc import Sequence

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from scd_edge.errors import InputError
from scd_edge.monitor.areas import redacted
from scd_edge.monitor.jpeg import to_jpeg
from scd_edge.service.protocol import CameraHandle
from scd_edge.service.web.answers import Json, media, refuse
from scd_edge.service.web.cameras import Cameras, describe
from scd_edge.service.web.commands import command_routes
from scd_edge.service.web.files import file_routes
from scd_edge.service.web.metrics import metrics_response
from scd_edge.service.web.past import Past


def create_app(box: str, handles: Sequence[CameraHandle], unwatched: Sequence[str]) -> Starlette:
    """`unwatched` names the cameras that could not be started, and so have no handle."""
    cameras, run = Cameras(handles), uuid.uuid4().hex
    past = Past(cameras)

    def camera_of(request: Request) -> CameraHandle:
        return cameras[request.path_params["camera"]]

    # Those that never wait are async, so that a busy disk cannot take all of their threads.
    async def list_cameras(_: Request) -> Response:
        listed = [describe(key, camera) for key, camera in cameras.items()]
        site = {"name": box, "run": run, "now": time.time()}
        return Json(site | {"cameras": listed, "unwatched": unwatched})

    async def health(_: Request) -> Response:
        working = not unwatched and all(camera.status().working for camera in handles)
        return Json({"working": working}, 200 if working else 503)

    def frame(request: Request) -> Response:
        if "hurry" in request.query_params:
            camera_of(request).look_soon()
        status = camera_of(request).status()
        picture = status.picture  # while a mask is being saved, it may not have that one yet
        return media(None if picture is None else to_jpeg(redacted(picture, status.areas)))

    def event_picture(request: Request) -> Response:
        id_, which = request.path_params["id"], request.path_params["which"]
        is_known = which in ("before", "after", "end")
        return media(camera_of(request).event_picture(id_, which) if is_known else None)

    def event_clip(request: Request) -> Response:
        id_, which = request.path_params["id"], request.path_params["which"]
        is_known = which in ("begin", "end")
        return media(camera_of(request).event_clip(id_, which) if is_known else None, "video/mp4")

    def list_refused(request: Request) -> Response:
        return Json(
            [
                {"receiver": name, "refusal": entry.refusal, "line": entry.line}
                for name, outbox in camera_of(request).outboxes.items()
                for entry in outbox.refused()
            ]
        )

    of_camera = [
        Route("/frame.jpg", frame),
        Route("/events", past.latest),
        Route("/events/{id}", past.event),
        Route("/events/{id}/close-ups.jpg", past.close_ups),
        Route("/events/{id}/{which}.jpg", event_picture),
        Route("/events/{id}/{which}.mp4", event_clip),
        Route("/history", past.history),
        Route("/refused", list_refused),
        *command_routes(cameras),
    ]
    routes = [
        Route("/healthz", health),
        Route("/metrics", lambda _: metrics_response(handles)),
        Route("/api/cameras", list_cameras),
        Route("/api/events", past.events),
        Route("/api/timeline", past.timeline),
        Mount("/api/cameras/{camera}", routes=of_camera),
        *file_routes(),
    ]
    handlers = dict.fromkeys((InputError, HTTPException, ClientDisconnect), refuse)
    return Starlette(routes=routes, exception_handlers=handlers)
