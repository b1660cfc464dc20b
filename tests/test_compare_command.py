import numpy as np
import pytest
from commands import attempt, json_lines, on_terminal, refusal, succeed
from media import BOX, box_mask, cut_off, f1, save_image
from PIL import Image

pytestmark = pytest.mark.quick


def test_two_photos(photos, tmp_path):
    result = succeed("scd", "compare", *photos, "--out", "out")
    (line,) = json_lines(result)
    assert line["verdict"] == "changed"
    assert line["regions"][0]["box"] == pytest.approx(BOX, abs=0.02)
    assert "scd-nano (int8) on onnxruntime" in result.stderr
    mask = np.asarray(Image.open("out/masks/after.png"))
    assert set(np.unique(mask)) == {0, 255}
    assert f1(mask, box_mask()) > 0.85
    overlay = np.asarray(Image.open("out/overlays/after.jpg"), int)
    added_red = overlay[..., 0] - np.asarray(Image.open(photos[1]))[..., 0]
    assert added_red[mask > 0].mean() > 10 > abs(added_red[mask == 0].mean())


def test_a_terminal_gets_words(photos):
    assert "changed, in 1 region" in on_terminal("scd", "compare", *photos)


def test_one_bad_file_does_not_stop_a_folder(tmp_path, empty_yard, yard_with_box):
    for name, after in {"p1": yard_with_box, "p2": empty_yard, "p10": empty_yard}.items():
        save_image(empty_yard, tmp_path / "old" / f"{name}.png")
        save_image(after, tmp_path / "new" / f"{name}.JPG")
    cut_off(tmp_path / "new/p2.JPG")
    save_image(empty_yard, tmp_path / "new/lonely.png")
    for stray in (".DS_Store", "Thumbs.db", "._p1.JPG"):
        (tmp_path / "new" / stray).write_text("x")

    result = attempt("scd", "compare", "old", "new", "--out", "out", "--pair-by", "name")
    assert result.returncode == 2
    verdicts = [(line["name"], line["verdict"]) for line in json_lines(result)]
    assert verdicts == [("p1", "changed"), ("p10", "no change")]
    assert sorted(path.name for path in (tmp_path / "out/masks").iterdir()) == ["p1.png", "p10.png"]
    lonely, damaged = (line for line in result.stderr.splitlines() if line.startswith("error"))
    assert "lonely.png has no partner" in lonely
    assert "p2.JPG is cut off" in damaged


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "does not exist"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (cut_off, "is cut off"),
        (lambda path: path.write_text("a shopping list"), "is not a readable image"),
    ],
)
def test_a_bad_file_gets_one_line(photos, spoil, cause):
    spoil(photos[1])
    assert f"after.png {cause}" in refusal("scd", "compare", *photos)


def test_bad_usage_gets_one_line(photos, tmp_path):
    assert "after" in refusal("scd", "compare", photos[0]).lower()
    assert "--colour" in refusal("scd", "compare", *photos, "--colour")
    assert "two folders" in refusal("scd", "compare", photos[0], tmp_path)
    assert "scd-nano" in refusal("scd", "compare", *photos, "--model", "scd-mega")
    assert "onnxruntime" in refusal("scd", "compare", *photos, "--backend", "abacus")
    assert "before.png" in refusal("scd", "compare", *photos, "--out", photos[0])


def test_results_never_replace_the_photos(tmp_path, empty_yard):
    photo = save_image(empty_yard, tmp_path / "masks/a.png")
    assert "would overwrite" in refusal("scd", "compare", photo, photo, "--out", tmp_path)
