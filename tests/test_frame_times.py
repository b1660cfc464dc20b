import numpy as np
import pytest
from media import save_image

from scd_edge.io.sources import open_source
from scd_edge.io.sources.settings import SourceSettings

HOUR, DAY = 3600, 86400


@pytest.mark.parametrize(
    ("names", "times"),
    [
        (["f9", "f10", "f11"], [0, 7, 14]),
        (["20261231_235959", "20270101000001"], [0, 2]),
        (["cam2_2026-03-01T14-30", "cam2_2026-03-01T15-30"], [0, HOUR]),
        (["2026-03-01_14h30m05s", "2026-03-01_14h30m09s"], [0, 4]),
        (["2026-03-01 at 11.30.00 AM", "2026-03-01 at 1.30.00 PM"], [0, 2 * HOUR]),
        (["2026-10-25T02-50-00+0200", "2026-10-25T02-10-00+0100"], [0, 1200]),
        (["20260301_120000-9", "20260301_120000-10", "20260301_120001-1"], [0, 0.5, 1]),
        (["1772375400", "1772375460500"], [0, 60.5]),
        (["2026-02-28", "2026-03-01"], [0, DAY]),
        (["20260301_0058", "20260301_0059", "20260301_0060"], [0, 7, 14]),
        (["20260301_000058", "20260301_000059", "20260301_000060"], [0, 7, 14]),
    ],
)
def test_names_give_order_and_times(tmp_path, names, times):
    for index, name in enumerate(names):
        save_image(np.full((4, 4), index, np.uint8), tmp_path / f"{name}.png")
    source = open_source(str(tmp_path), SourceSettings(interval=7))
    assert [(frame.rgb.max(), frame.time_s) for frame in source.frames()] == list(enumerate(times))
    assert not source.counts["skipped"]
