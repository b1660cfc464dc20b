"""The page's own files, and the addresses of its views."""

import hashlib
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

STATIC = Path(__file__).parent / "static"
VIEWS = ("/", "/camera/{camera}", "/camera/{camera}/event/{id}")
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}
KEEP = {"Cache-Control": "max-age=31536000, immutable"}


def file_routes() -> list[Route]:
    """The files' address has their hash in it, so a browser can keep them until they change."""
    paths = sorted(path for path in STATIC.iterdir() if path.suffix in MEDIA_TYPES)
    files = {path.name: path.read_bytes() for path in paths}
    version = hashlib.sha256(b"".join(files.values())).hexdigest()[:12]
    # Otherwise a module is asked for only when the one that imports it has come.
    preloads = [f'<link rel="modulepreload" href="static/{n}">' for n in files if n.endswith(".js")]
    index = (STATIC / "index.html").read_text(encoding="utf-8")
    index = index.replace("</head>", f"{''.join(preloads)}</head>")

    async def view(request: Request) -> Response:
        """Its links are relative, so that a proxy can put the page under any path."""
        to_root = "../" * (request.scope["path"].count("/") - 1)
        return HTMLResponse(index.replace('"static/', f'"{to_root}static/{version}/'))

    async def file(request: Request) -> Response:
        if (name := request.path_params["name"]) not in files:
            raise HTTPException(404, "the page has no such file; load it again")
        return Response(files[name], headers=KEEP, media_type=MEDIA_TYPES[Path(name).suffix])

    return [*(Route(path, view) for path in VIEWS), Route(f"/static/{version}/{{name}}", file)]
