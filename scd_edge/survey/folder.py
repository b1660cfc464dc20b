"""The `--out` folder, which holds one run's results and never loses a user's own files."""

import re
from collections.abc import Iterable
from pathlib import Path

from scd_edge.errors import InputError
from scd_edge.survey.progress import FOLDER, was_saved

RESULTS = MASKS, OVERLAYS, FRAMES, PICTURES = "masks", "overlays", "frames", "report-pictures"
REPORTS = PAGE, TABLE, PLACES, CURVE = "report.html", "report.csv", "report.geojson", "curve.csv"
# Masks and overlays take their photos' names, and are known by the work that was saved for them.
OWN_NAME = re.compile(r"[0-9a-f]{16}-[\w-]+\.(jpg|svg)|\d{5,}\.\d{3}s\.(jpg|png)")


def require_apart(path: Path, out: Path) -> None:
    folder = (path if path.is_dir() else path.parent).resolve()
    if any(folder.is_relative_to((out / name).resolve()) for name in (MASKS, OVERLAYS, PICTURES)):
        raise InputError(f"the results would overwrite files in {folder}; choose another --out")


def outdate_reports(out: Path) -> None:
    """Until a run has finished, the last one's reports must not pass for its own."""
    for name in REPORTS:
        if (out / FOLDER).is_dir() and (out / name).is_file():
            (out / name).replace(out / f"outdated-{name}")


def claim(out: Path) -> None:
    """Results replace only earlier results, and never a user's own masks."""
    if (out / FOLDER).is_dir():
        return
    patterns = (*(f"{folder}/[!.]*" for folder in RESULTS), *REPORTS)
    if theirs := next((path for pattern in patterns for path in out.glob(pattern)), None):
        raise InputError(f"{theirs} is no result of scd's; choose another --out")
    (out / FOLDER).mkdir(parents=True)


def sweep(out: Path, current: Iterable[Path]) -> None:
    """Remove what earlier runs wrote, and this one has not."""
    kept = {path.resolve() for path in current}
    for name in REPORTS:
        (out / f"outdated-{name}").unlink(missing_ok=True)
    for folder, suffix in ((MASKS, ".png"), (OVERLAYS, ".jpg"), (FRAMES, None), (PICTURES, None)):
        for path in list((out / folder).rglob("*")):
            name = (path.relative_to(out / folder).parent / path.stem).as_posix()
            is_own = (
                path.suffix == suffix and was_saved(out, name)
                if suffix
                else OWN_NAME.fullmatch(path.name)
            )
            if is_own and path.is_file() and path.resolve() not in kept:
                path.unlink()
