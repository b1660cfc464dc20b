"""What became of each input, in words, as JSON, and as tables."""

import json
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from scd_edge.detection.regions import Region
from scd_edge.io.spreadsheet import as_csv_file
from scd_edge.survey.comparing import PairResult
from scd_edge.survey.inputs import PairedBy, PhotoPair, Shot

# In the order in which they need a look.
VERDICTS = ("changed", "not sure", "no match", "not revisited", "not compared", "no change")
Line = dict[str, Any]


@dataclass
class Row:
    verdict: str
    before: Shot | None
    after: Shot | None
    result: PairResult = field(default_factory=PairResult)
    paired_by: PairedBy | None = None
    reason: str = ""  # why it was not compared
    until_s: float | None = None  # the end of a stretch of video
    # For the index of each region that another frame shows better, that frame.
    repeats: dict[int, Shot] = field(default_factory=dict)

    @classmethod
    def of(cls, pair: PhotoPair, result: PairResult) -> "Row":
        # A guess that the pictures rule out is no partner.
        if not pair.before or (pair.paired_by != "name" and result.verdict == "no match"):
            return cls("no match", None, pair.after, result, reason="no earlier photo is like it")
        reason = {
            "no match": "the two photos show different places",
            "not sure": "the two photos differ, but may show two places that are alike",
        }.get(result.verdict, "")
        return cls(result.verdict, pair.before, pair.after, result, pair.paired_by, reason)

    @property
    def shot(self) -> Shot:
        shot = self.after or self.before
        assert shot
        return shot

    @property
    def title(self) -> str:
        until = "" if self.until_s is None else f" to {clock(self.until_s)}"
        return title_of(self.shot) + until

    @property
    def same_as(self) -> Shot | None:
        """A frame that lists what this one shows, if it shows nothing else."""
        return self.repeats[0] if 0 < len(self.repeats) == len(self.result.regions) else None

    def line(self) -> Line:
        result = self.result
        return {
            "name": self.shot.name,
            "before": self.before and str(self.before.path),
            "after": self.after and str(self.after.path),
            "verdict": self.verdict,
            "area": None if result.area is None else round(result.area, 8),
            "regions": [_described(region) for region in result.regions],
            "paired_by": self.paired_by,
            "aligned": result.aligned,
            "out_of_line": result.out_of_line,
            "overlap": round(result.overlap, 3),
            "position": result.position and [round(degrees, 7) for degrees in result.position],
            "reason": self.reason or None,
            "time_s": self.shot.time_s,
        }

    def in_words(self) -> str:
        result, words = self.result, self.verdict
        if count := len(result.regions):
            words = f"{share(result.area or 0)} changed, in {count} region{'s' * (count > 1)}"
        if happenings := Counter(filter(None, map(happening, result.regions))):
            words += ": " + ", ".join(
                f"{what} ({n})" if n > 1 else what for what, n in happenings.items()
            )
        notes = ["aligned"] * result.aligned + ["could not be aligned"] * result.out_of_line
        if result.is_compared and result.overlap < 1:
            notes.append(f"{result.overlap:.0%} of it compared")
        if notes:
            words += f" ({'; '.join(notes)})"
        if self.before and self.paired_by in ("appearance", "likeness"):
            doubt = ", the likeliest partner" * (self.paired_by == "likeness")
            words += f", against {title_of(self.before)}{doubt}"
        return f"{words}: {self.reason}" if self.reason else words


def by_need(row: Row) -> tuple[int, float]:
    """A sort key that puts the most changed first."""
    return VERDICTS.index(row.verdict), -(row.result.area or 0)


def title_of(shot: Shot) -> str:
    return shot.name if shot.time_s is None else clock(shot.time_s)


def clock(time_s: float) -> str:
    """1:10, or 1:01:10, with tenths where it has any."""
    seconds, tenths = divmod(round(10 * time_s), 10)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    start = f"{hours}:{minutes:02}" if hours else minutes
    return f"{start}:{seconds:02}" + f".{tenths}" * bool(tenths)


def share(area: float) -> str:
    return f"{area:.1%}" if area >= 0.0005 else "under 0.1%"


def happening(region: Region) -> str:
    return f"{region.label} {region.direction}" if region.direction else ""


def as_table(rows: list[Row]) -> bytes:
    records = [_record(row) for row in rows]
    return as_csv_file(records[0], (record.values() for record in records))


def as_geojson(rows: list[Row]) -> bytes:
    features = []
    for record in map(_record, rows):
        east, north = record.pop("longitude"), record.pop("latitude")
        point = None if east is None else {"type": "Point", "coordinates": [east, north]}
        features.append({"type": "Feature", "geometry": point, "properties": record})
    return json.dumps({"type": "FeatureCollection", "features": features}, indent=1).encode()


def _record(row: Row) -> Line:
    line, result = row.line(), row.result
    latitude, longitude = line["position"] or (None, None)
    return {
        "name": unicodedata.normalize("NFC", line["name"]),
        **{key: line[key] for key in ("verdict", "area")},
        "regions": len(result.regions),
        **{key: line[key] for key in ("before", "after", "paired_by", "aligned", "overlap")},
        "latitude": latitude,
        "longitude": longitude,
        **{key: line[key] for key in ("reason", "out_of_line")},
        "changed_pixels": result.changed_pixels,
        "mask": next(iter(result.files), None),
        "before_date": result.dates[0],
        "after_date": result.dates[1],
        "time_s": line["time_s"],
        "until_s": row.until_s,
        "same_as": row.same_as and row.same_as.name,
    }


def _described(region: Region) -> Line:
    return {
        "box": [round(edge, 5) for edge in region.box],
        "area": round(region.area, 8),
        "confidence": round(region.confidence, 3),
        "direction": region.direction,
        "label": region.label,
    }
