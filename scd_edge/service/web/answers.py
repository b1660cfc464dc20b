"""The API's answers: JSON, pictures and refusals."""

import json
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from scd_edge.errors import StoreError


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()  # escaped, since a file's name may not be valid text


def media(content: bytes | None, media_type: str = "image/jpeg") -> Response:
    if not content:
        raise HTTPException(404, "there is no such picture or clip; it may not have come yet")
    return Response(content, media_type=media_type)


def refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return Json({"error": error.detail}, error.status_code)
    return Json({"error": str(error)}, 507 if isinstance(error, StoreError) else 400)
