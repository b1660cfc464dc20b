"""The requests about what has happened: lists of events, one event, the timeline and history."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from scd_edge.detection.regions import Box
from scd_edge.errors import InputError
from scd_edge.io.settings import Settings, SettingsT, checked
from scd_edge.monitor.jpeg import from_jpeg, to_jpeg
from scd_edge.service.history.event_log import EventFilter, EventLog, find_events
from scd_edge.service.history.queries import History, Step, unwatched
from scd_edge.service.protocol import CameraHandle
from scd_edge.service.store.state import StoredEvent
from scd_edge.service.web.answers import Json, media
from scd_edge.service.web.cameras import Cameras
from scd_edge.service.web.close_ups import close_ups

LATEST_EVENTS = 200
TIMELINE_COLUMNS = 200
_WITH_COMMAS = BeforeValidator(lambda text: text.split(","))


def _in_the_view(box: Box) -> Box:
    if not (0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
        raise ValueError("give left,top,right,bottom in 0..1")
    return box


class _Paged(Settings):
    page: int = Field(1, ge=1, le=10**6)
    per_page: int = Field(12, ge=1, le=200)

    @property
    def skip(self) -> int:
        return (self.page - 1) * self.per_page


class _EventsQuery(EventFilter, _Paged):
    camera: str | None = None


class _TimelineQuery(Settings):
    start: float
    end: float
    camera: str | None = None


class _HistoryQuery(_Paged):
    region: Annotated[Box, _WITH_COMMAS, AfterValidator(_in_the_view)]


class _CloseUpsQuery(Settings):
    of: Annotated[list[Literal["before", "after", "end"]], _WITH_COMMAS] = Field(max_length=3)
    height: int = Field(144, ge=16, le=480)


class Past:
    def __init__(self, cameras: Cameras) -> None:
        self._cameras = cameras

    def latest(self, request: Request) -> Response:
        events = self._cameras[request.path_params["camera"]].events(LATEST_EVENTS)
        return Json([_line(event) for event in events])

    def events(self, request: Request) -> Response:
        query = _query(_EventsQuery, request)
        logs = {key: _log(camera) for key, camera in self._chosen(query.camera).items()}
        found, total = find_events(logs, query, query.skip, query.per_page)
        return Json({"events": [_line(e) | {"key": key} for key, e in found], "total": total})

    def event(self, request: Request) -> Response:
        key, event = request.path_params["camera"], self._event(request)
        undoable = _log(self._cameras[key]).is_next_to_undo(event.line["id"])
        return Json(_line(event) | {"key": key, "undoable": undoable})

    def close_ups(self, request: Request) -> Response:
        camera, line = self._cameras[request.path_params["camera"]], self._event(request).line
        query = _query(_CloseUpsQuery, request)
        stored = [camera.event_picture(line["id"], which) for which in query.of]
        if not any(stored):
            return media(None)
        pictures = [from_jpeg(content) if content else None for content in stored]
        return media(to_jpeg(close_ups(pictures, line["box"], query.height)))

    def timeline(self, request: Request) -> Response:
        query = _query(_TimelineQuery, request)
        start, end = query.start, query.end
        if end - start < 1:
            raise InputError("the period is under a second long; give an end after its start")
        return Json(
            {
                key: {
                    "marks": list(map(vars, _log(camera).marks(start, end, TIMELINE_COLUMNS))),
                    "unwatched": unwatched(camera.database, start, end, camera.status().date),
                }
                for key, camera in self._chosen(query.camera).items()
            }
        )

    def history(self, request: Request) -> Response:
        key, query = request.path_params["camera"], _query(_HistoryQuery, request)
        camera = self._cameras[key]
        if not camera.database.folder:
            raise InputError("no history is kept of this recording; start scd-run with --state")
        history, log = History(camera.database), _log(camera)
        steps = [] if history.is_empty else history.steps(query.region)[::-1]
        shown = [
            vars(step) | {"events": [_line(e) | {"key": key} for e in _events_of(step, log)]}
            for step in steps[query.skip :][: query.per_page]
        ]
        return Json({"steps": shown, "total": len(steps)})

    def _event(self, request: Request) -> StoredEvent:
        log = _log(self._cameras[request.path_params["camera"]])
        if not (event := log.get(request.path_params["id"])):
            raise HTTPException(404, "there is no such event; it may have been dropped for its age")
        return event

    def _chosen(self, key: str | None) -> dict[str, CameraHandle]:
        return self._cameras if key is None else {key: self._cameras[key]}


def _events_of(step: Step, log: EventLog) -> list[StoredEvent]:
    """Those that began or ended with a step, or else those that it altered."""
    start, end = step.last_unchanged, step.recorded
    events = log.changes_at(step.box, start, end)
    return [e for e in events if e.since > start or (e.ended and e.ended <= end)] or events


def _query(kind: type[SettingsT], request: Request) -> SettingsT:
    return checked(kind, dict(request.query_params), "the request")


def _log(camera: CameraHandle) -> EventLog:
    return EventLog(camera.database, camera.events(0))


def _line(event: StoredEvent) -> dict[str, Any]:
    return event.line | {"since": event.since, "ended": event.ended}
