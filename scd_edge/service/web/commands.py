"""The requests that change something about a camera."""

import json
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from scd_edge.errors import InputError, StoreError
from scd_edge.io.settings import Settings, checked
from scd_edge.monitor.settings import Areas
from scd_edge.service.protocol import CameraHandle
from scd_edge.service.store.outbox import Outbox
from scd_edge.service.web.answers import Json
from scd_edge.service.web.cameras import Cameras

AREA_KINDS = {"zones": "zone", "ignore": "ignored area", "privacy": "privacy mask"}


class _Choice(Settings):
    id: str | None = None  # one event's, or None for all


def command_routes(cameras: Cameras) -> list[Route]:
    def command(path: str, act: Callable[..., None], method: str = "POST") -> Route:
        """`act` is given the camera, the request's body, and the path's other parts."""

        async def endpoint(request: Request) -> Response:
            try:
                body = json.loads(await request.body() or b"{}")
            except (ValueError, RecursionError):
                raise InputError("the request is not JSON; correct it") from None
            key, *others = request.path_params.values()
            await run_in_threadpool(act, cameras[key], body, *others)
            return Json({"done": True})

        return Route(path, endpoint, methods=[method])

    return [
        command("/events/{id}/accept", lambda camera, _, id_: camera.accept(id_)),
        command("/events/{id}/dismiss", lambda camera, _, id_: camera.dismiss(id_)),
        command("/reset", lambda camera, _: camera.reset()),
        command("/undo", lambda camera, _: camera.undo()),
        command("/arm", lambda camera, _: camera.arm(True)),
        command("/disarm", lambda camera, _: camera.arm(False)),
        command("/areas", lambda camera, body: camera.set_areas(_areas(body)), "PUT"),
        command("/refused/resend", lambda camera, body: _for_refused(Outbox.resend, camera, body)),
        command(
            "/refused/discard", lambda camera, body: _for_refused(Outbox.discard, camera, body)
        ),
    ]


def _areas(body: Any) -> Areas:
    """A fault in one area names it as the page does, and not by its path in the JSON."""
    try:
        return Areas.model_validate(body)
    except ValidationError as error:
        fault = error.errors()[0]
    kind, *place = fault["loc"] or [""]
    context = fault.get("ctx", {})
    if fault["type"] == "too_long":
        things = "corners in an area" if place else f"{AREA_KINDS[str(kind)]}s"
        raise InputError(f"there are too many {things}; keep to {context['max_length']}")
    if place and (cause := str(context.get("error", ""))).startswith(("its ", "it ")):
        name = repr(place[0]) if kind == "zones" else int(place[0]) + 1
        raise InputError(f"{AREA_KINDS[str(kind)]} {name} cannot be saved; {cause}")
    return checked(Areas, body, "the request")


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
