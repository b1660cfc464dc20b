import os
from pathlib import Path

import pytest
from media import save_image

from scd_edge import Detector
from scd_edge.sources.demo import DemoScene


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, monkeypatch):
    """Commands write to the working and the data folder; keep both away from the user's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data-home"))


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SCD_DATA"):
        pytest.skip("SCD_DATA does not name the folder of real images and clips")
    return Path(os.environ["SCD_DATA"]).resolve()


@pytest.fixture(scope="session")
def detector():
    return Detector()


@pytest.fixture(scope="session")
def empty_yard():
    return DemoScene().draw(0)


@pytest.fixture(scope="session")
def yard_with_box():
    """The same view at dusk, with the box."""
    return DemoScene().draw(40)


@pytest.fixture
def photos(tmp_path, empty_yard, yard_with_box):
    before = save_image(empty_yard, tmp_path / "before.png")
    return before, save_image(yard_with_box, tmp_path / "after.png")
