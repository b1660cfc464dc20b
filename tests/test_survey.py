"""`scd compare` on repeat visits: pairing, the report, resuming, and Ray."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import attempt, json_lines, on_terminal, refusal, succeed
from media import at, box_mask, csv_rows, cut_off, drawn_place, f1, reframed, save_image, save_video
from PIL import ExifTags, Image


@pytest.fixture
def visits(tmp_path, yard_with_box):
    """Five places seen again from other spots and in another order, and one new place."""
    rng = np.random.default_rng(0)
    for place, later in enumerate([3, 0, 4, 1, 2]):
        save_image(reframed(drawn_place(place), rng, 0.06), tmp_path / f"old/IMG_{place}.jpg")
        after = np.where(box_mask()[..., None] * (place == 2), yard_with_box, drawn_place(place))
        save_image(after, tmp_path / f"new/DSC{later}.jpg", exif=at(33.5))
    save_image(drawn_place(99), tmp_path / "new/=SUM(1) <b>.jpg")
    return "old", "new"


def by_name(result):
    return {line["name"]: line for line in json_lines(result)}


def test_two_places_get_a_verdict_and_no_mask(photos):
    succeed("scd", "compare", *photos, "--out", "out")
    save_image(drawn_place(0), photos[0])
    (line,) = json_lines(succeed("scd", "compare", *photos, "--out", "out"))
    assert (line["verdict"], line["area"], line["before"]) == ("no match", None, str(photos[0]))
    assert not [*Path("out/masks").iterdir(), *Path("out/overlays").iterdir()]
    assert "after.png: no match" in on_terminal("scd", "compare", *photos)
    assert json_lines(succeed("scd", "compare", *photos, "--no-align"))[0]["verdict"] == "changed"


def test_views_are_paired_by_appearance_and_reported(visits):
    lines = by_name(succeed("scd", "compare", *visits, "--out", "out"))
    partners = [lines[f"DSC{later}"]["before"] for later in [3, 0, 4, 1, 2]]
    assert partners == [f"old/IMG_{place}.jpg" for place in range(5)]
    assert [line["verdict"] for line in lines.values()].count("no change") == 4
    assert lines["=SUM(1) <b>"]["before"] is None

    changed, stranger, *_ = csv_rows("out/report.csv")
    assert (changed["name"], changed["latitude"], changed["verdict"]) == (
        "DSC4",
        "-33.5",
        "changed",
    )
    assert (stranger["name"], stranger["verdict"]) == ("'=SUM(1) <b>", "no match")
    features = json.loads(Path("out/report.geojson").read_text())["features"]
    assert [feature["geometry"] for feature in features[:2]] == [
        {"type": "Point", "coordinates": [-70, -33.5]},
        None,
    ]


def test_a_users_own_masks_are_not_replaced(photos):
    labels = save_image(box_mask(), Path("mine/masks/after.png"))
    content = labels.read_bytes()
    assert "another --out" in refusal("scd", "compare", *photos, "--out", "mine")
    assert labels.read_bytes() == content


def test_position_tells_twins_apart(tmp_path):
    for name, south in (("far", 33.5003), ("near", 33.5), ("abroad", 34.5)):
        save_image(drawn_place(name == "abroad"), tmp_path / f"old/{name}.jpg", exif=at(south))
    for name, place, south in (("a", 0, 33.50002), ("b", 0, 33.5003), ("c", 1, 33.5)):
        save_image(drawn_place(place), tmp_path / f"new/{name}.jpg", exif=at(south))
    partners = [line["before"] for line in json_lines(succeed("scd", "compare", "old", "new"))]
    assert partners == ["old/near.jpg", "old/far.jpg", None]


def test_a_skipped_shot_mispairs_nothing_and_every_input_gets_a_row(tmp_path, yard_with_box):
    for number in range(3):
        save_image(
            drawn_place(number), tmp_path / f"old/été/IMG_{number}.jpg", exif=at(33 + number)
        )
    save_image(drawn_place(0), tmp_path / "new/été/IMG_0.jpg")
    with_box = np.where(box_mask()[..., None], yard_with_box, drawn_place(2))
    save_image(with_box, tmp_path / "new/été/IMG_1.jpg")
    Path("new/notes.jpg").write_text("a shopping list")
    result = attempt("scd", "compare", "old", "new", "--out", "new/out")
    assert (result.returncode, len(json_lines(result))) == (2, 2)

    rows = csv_rows("new/out/report.csv")
    assert [(row["name"], row["verdict"], row["before"], row["latitude"]) for row in rows] == [
        ("été/IMG_1", "changed", "old/été/IMG_2.jpg", "-35.0"),
        ("été/IMG_1", "not revisited", "old/été/IMG_1.jpg", "-34.0"),
        ("notes", "not compared", "", ""),
        ("été/IMG_0", "no change", "old/été/IMG_0.jpg", "-33.0"),
    ]
    assert "not a readable image" in rows[2]["reason"]
    mask = np.asarray(Image.open(Path("new/out", rows[0]["mask"]))) > 0
    assert int(rows[0]["changed_pixels"]) == mask.sum()
    assert float(rows[0]["area"]) == pytest.approx(mask.mean())
    features = json.loads(Path("new/out/report.geojson").read_text())["features"]
    assert [each["properties"]["verdict"] for each in features] == [row["verdict"] for row in rows]

    Path("new/notes.jpg").unlink()
    Path("new/été/IMG_1.jpg").unlink()
    save_image(box_mask(), Path("new/out/masks/mine.png"))
    assert "does not exist" in refusal("scd", "compare", "odl", "new", "--out", "new/out")
    assert [path.name for path in Path("new/out").glob("*.html")] == ["outdated-report.html"]
    assert len(json_lines(succeed("scd", "compare", "old", "new", "--out", "new/out"))) == 1
    assert [path.name for path in Path("new/out").glob("*.html")] == ["report.html"]
    assert {path.name for path in Path("new/out/masks").rglob("*.png")} == {"IMG_0.png", "mine.png"}


def test_another_street_is_no_finding(real_data):
    streets = real_data / "train/tsunami"
    for side, index in (("t0", 0), ("t1", 7)):
        Path(side).mkdir()
        shutil.copy(sorted((streets / side).iterdir())[index], side)
    (line,) = json_lines(succeed("scd", "compare", "t0", "t1", "--out", "out"))
    assert (line["verdict"], line["area"], line["regions"]) == ("not sure", None, [])
    assert Path("out/report.html").read_text().count("<img") == 2
    assert not Path("out/masks").exists()


def test_two_drives_at_different_speeds(tmp_path, yard_with_box):
    street = drawn_place(0, (3400, 360))
    save_video([street[:, x : x + 640] for x in range(0, 2760, 69)], tmp_path / "old.mp4")
    street[:, 700:1340][box_mask() > 0] = yard_with_box[box_mask() > 0]
    save_video([street[:, x : x + 640] for x in range(0, 1300, 50)], tmp_path / "new.MOV")
    lines = json_lines(succeed("scd", "compare", "old.mp4", "new.MOV", "--out", "out"))
    assert [line["time_s"] for line in lines if line["verdict"] == "changed"] == [2, 3, 4]
    assert all(line["overlap"] > 0.85 and Path(line["before"]).is_file() for line in lines)

    page = Path("out/report.html").read_text()
    *frames, stretch = re.findall("<h2>(.*?)</h2>", page)
    assert frames == [f"0:0{second}" for second in range(6)]
    assert re.fullmatch(r"0:0[45](\.\d)? to 0:07\.\d", stretch)
    assert (page.count('class="close-up"'), page.count("The same change as at 0:0")) == (1, 2)
    assert csv_rows("out/report.csv")[-1]["verdict"] == "not revisited"
    assert "two videos" in refusal("scd", "compare", "old.mp4", "out")


def test_a_survey_goes_on_where_it_stopped(visits):
    whole = Path("new/DSC1.jpg").read_bytes()
    cut_off(Path("new/DSC1.jpg"))
    command = ["scd", "compare", *visits, "--out", "out"]
    first = attempt(*command)
    assert (first.returncode, len(json_lines(first))) == (2, 5)

    assert "DSC1.jpg is cut off" in Path("out/report.html").read_text()

    def written():
        return {path.stem: path.stat().st_mtime_ns for path in Path("out/masks").iterdir()}

    before = written()
    Path("new/DSC1.jpg").write_bytes(whole)
    Path("out/overlays/DSC0.jpg").unlink()
    assert by_name(succeed(*command)) == by_name(succeed("scd", "compare", *visits))
    assert {name for name, time in written().items() if time != before.get(name)} == {
        "DSC0",
        "DSC1",
    }
    assert Path("out/report.html").read_text().count('class="slider"') == 5
    succeed(*command, "--threshold", 0.3)
    assert written()["DSC4"] != before["DSC4"]


def test_a_large_jpeg_gives_its_mask_at_full_size(tmp_path, empty_yard, yard_with_box):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    large = Image.fromarray(yard_with_box).resize((4001, 2251))
    save_image(np.rot90(np.asarray(large)), tmp_path / "phone.jpg", exif=exif)
    succeed(
        "scd", "compare", save_image(empty_yard, tmp_path / "a.png"), "phone.jpg", "--out", "out"
    )
    mask = Image.open("out/masks/phone.png")
    assert mask.size == (4001, 2251)
    assert f1(np.asarray(mask.resize((640, 360), Image.Resampling.NEAREST)), box_mask()) > 0.85


@pytest.mark.slow
def test_a_ray_cluster_of_two_gives_the_same_results(visits, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    from ray.cluster_utils import Cluster

    cluster = Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False})
    try:
        for _ in range(2):
            cluster.add_node(num_cpus=1)
        folders = [Path(folder).absolute() for folder in visits]
        shared = succeed("scd", "compare", *folders, "--out", "shared", "--ray", cluster.address)
    finally:
        cluster.shutdown()
    assert shared.stdout == succeed("scd", "compare", *folders, "--out", "alone").stdout
    for name in ("report.html", "report.csv", "masks/DSC4.png"):
        assert Path("shared", name).read_bytes() == Path("alone", name).read_bytes()
