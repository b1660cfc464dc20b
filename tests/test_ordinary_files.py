"""Files as people really save them give the answer of a clean one, and outsize ones a refusal."""

import resource
import struct
import subprocess
import unicodedata
import zlib
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from commands import attempt, command_line, json_lines, new_changes, refusal, succeed
from media import (
    BOX,
    BOX_WINDOW,
    box_mask,
    cut_off,
    drawn_place,
    f1,
    reframed,
    save_image,
    save_labelled_pair,
    save_video,
)
from PIL import Image, ImageOps, TiffImagePlugin, TiffTags

from scd_edge import InputError
from scd_edge.io.images import read_pair, read_photo, read_rgb, read_unscaled
from scd_edge.io.sources.demo import DemoScene
from scd_edge.io.sources.video import VideoFile
from scd_edge.survey.positions import read_position

ORIENTATION = 0x0112


def with_orientation(pixels, orientation):
    """A picture that its tag turns into `pixels`, and the tag."""
    undoing, exif = Image.fromarray(pixels), Image.Exif()
    undoing.getexif()[ORIENTATION] = {6: 8, 8: 6}.get(orientation, orientation)
    exif[ORIENTATION] = orientation
    return np.asarray(ImageOps.exif_transpose(undoing)), exif


@pytest.mark.parametrize("suffix", [".jpg", ".PNG", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_upright(tmp_path, suffix, orientation):
    upright = cv2.resize(drawn_place(0), (301, 173))
    pixels, exif = with_orientation(upright, orientation)
    pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA) if suffix == ".tif" else pixels
    photo = read_photo(save_image(pixels, tmp_path / f"é phone{suffix}", exif=exif), side=64)
    assert photo.size_wh == (301, 173)
    shown, meant = (
        cv2.resize(x, (8, 8), interpolation=cv2.INTER_AREA) for x in (photo.rgb, upright)
    )
    assert cv2.absdiff(shown, meant).mean() < 4


@pytest.mark.parametrize(
    ("mode", "name", "options"),
    [
        ("RGB", "a.JPEG", {"progressive": True}),
        ("CMYK", "a.jpg", {}),
        ("CMYK", "a.tiff", {"compression": "tiff_lzw"}),
        ("P", "a.png", {}),
        ("P", "a.gif", {}),
        ("RGBA", "a.png", {}),
        ("RGB", "a.webp", {}),
        ("RGB", "a.bmp", {}),
        ("RGB", "a.MPO", {}),
        ("RGB", "a.HEIC", {"format": "HEIF"}),
        ("RGB", "heic inside.jpg", {"format": "HEIF"}),
    ],
)
def test_any_format_shows_the_same_change(detector, empty_yard, yard_with_box, mode, name, options):
    if options.get("format") == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    image = Image.fromarray(yard_with_box)
    (image.quantize() if mode == "P" else image.convert(mode)).save(name, **options)
    clean, change = (detector.compare(empty_yard, after) for after in (yard_with_box, name))
    assert len(change.regions) == 1
    assert f1(change.mask, clean.mask) > 0.9


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize("exif", [b"II*\0\xff\xff", b"nonsense", b"II*\0\x08\0\0\0\x09\0"])
def test_damaged_exif_does_no_harm(tmp_path, yard_with_box, name, exif):
    clean = save_image(yard_with_box, tmp_path / "clean" / name)
    path = save_image(yard_with_box, tmp_path / name, exif=b"Exif\0\0" + exif)
    np.testing.assert_array_equal(read_photo(path).rgb, read_photo(clean).rgb)
    assert read_position(path) is None


def test_deep_and_grey_pictures_read_as_their_eight_bits(tmp_path, yard_with_box):
    grey = yard_with_box[..., 1]
    for pixels in (grey, grey.astype(np.uint16) * 257, grey.astype(np.uint16) * 4):
        for name in ("grey.png", "grey.tif"):
            photo = read_photo(save_image(pixels, tmp_path / name))
            np.testing.assert_array_equal(photo.rgb, np.dstack([grey] * 3))
    for name in ("deep.png", "deep.tif"):
        cv2.imwrite(name, yard_with_box[..., ::-1].astype(np.uint16) * 257)
        np.testing.assert_array_equal(read_photo(name).rgb, yard_with_box)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".ppm"])
def test_deep_colour_keeps_its_low_bits_and_a_pair_is_scaled_alike(empty_yard, suffix):
    before = empty_yard.astype(np.uint16) * 2 + 4000
    after = before.copy()
    after[BOX_WINDOW] += 400
    for name, pixels in (("a", before), ("b", after)):
        cv2.imwrite(name + suffix, pixels[..., ::-1])
    np.testing.assert_array_equal(read_unscaled("a" + suffix).rgb, before)
    earlier, later = read_pair("a" + suffix, "b" + suffix)
    np.testing.assert_array_equal((earlier.rgb != later.rgb).any(axis=2), box_mask() > 0)


def test_a_deep_tiff_may_keep_its_colours_in_planes():
    pixels = drawn_place(0, (60, 40)).astype("<u2") + 4000
    planes, size = pixels.transpose(2, 0, 1).tobytes(), 60 * 40 * 2
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags.update({256: 60, 257: 40, 258: (16,) * 3, 259: 1, 262: 2, 277: 3, 278: 40, 284: 2})
    tags.tagtype[273] = tags.tagtype[279] = TiffTags.LONG
    tags[273], tags[279] = (0, size, 2 * size), (size,) * 3
    with Path("a.tif").open("wb") as file:
        tags.save(file)
        file.write(planes)
    np.testing.assert_array_equal(read_unscaled("a.tif").rgb, pixels)
    cut_off(Path("a.tif"))
    with pytest.raises(InputError, match="cut off or damaged"):
        read_unscaled("a.tif")


def test_deep_colour_is_turned_upright():
    upright = drawn_place(0, (60, 40))
    pixels, exif = with_orientation(upright, 6)
    content = cv2.imencode(".png", pixels[..., ::-1].astype(np.uint16) * 257)[1].tobytes()
    chunk = b"eXIf" + exif.tobytes()[6:]
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    Path("a.png").write_bytes(content[:33] + chunk + content[33:])
    np.testing.assert_array_equal(read_unscaled("a.png").rgb, upright.astype(np.uint16) * 257)


def test_raw_photos_are_named_and_never_read_as_their_thumbnail(tmp_path, empty_yard):
    for side in "ab":
        save_image(empty_yard, tmp_path / side / "1.jpg")
        for name in ("1.dng", "2.NEF"):
            save_image(empty_yard, tmp_path / side / name, format="TIFF")
    result = attempt("scd", "compare", "a", "b")
    assert (result.returncode, len(json_lines(result))) == (2, 1)
    assert (result.stderr.count("2.NEF is in a raw"), "1.dng" in result.stderr) == (2, False)
    with pytest.raises(InputError, match="export it as JPEG"):
        read_rgb("a/1.dng")


def test_infinity_in_a_float_picture_is_white():
    Image.fromarray(np.array([[0, 1, np.inf, -np.inf, np.nan]], np.float32)).save("a.tif")
    assert read_rgb("a.tif")[0, :, 0].tolist() == [0, 255, 255, 0, 0]


def test_a_damaged_avif_is_bad_input(yard_with_box):
    Image.fromarray(yard_with_box).save("a.avif")
    whole = Path("a.avif").read_bytes()
    start = whole.index(b"mdat") + 4
    Path("a.avif").write_bytes(whole[:start] + bytes(len(whole) - start))
    with pytest.raises(InputError, match="damaged"):
        read_rgb("a.avif")


def test_what_is_transparent_is_not_compared(detector, empty_yard, yard_with_box):
    cut = cv2.cvtColor(yard_with_box, cv2.COLOR_RGB2RGBA)
    cut[:, :150] = np.random.default_rng(0).integers(0, 100, cut[:, :150].shape)
    for pair in ((empty_yard, Image.fromarray(cut)), (Image.fromarray(cut), empty_yard)):
        change = detector.compare(*pair)
        assert [region.box for region in change.regions] == [pytest.approx(BOX, abs=0.02)]
        assert change.overlap[BOX_WINDOW].all()
        assert not change.overlap[:, :150].any()


def test_what_is_transparent_is_not_scored(tmp_path, empty_yard, yard_with_box):
    cut = cv2.cvtColor(yard_with_box, cv2.COLOR_RGB2RGBA)
    cut[:, :250, 3] = 0
    save_labelled_pair(tmp_path / "set", "a", empty_yard, cut, box_mask())
    assert json_lines(succeed("scd", "eval", "set", "--json"))[0]["mean_f1"] > 0.85


def test_a_transparent_part_moves_with_its_photo(detector):
    place = drawn_place(1)
    cut = cv2.cvtColor(reframed(place, np.random.default_rng(1)), cv2.COLOR_RGB2RGBA)
    cut[100:220, 200:400] = 0
    change = detector.compare(Image.fromarray(cut), place)
    assert (change.aligned, change.verdict) == (True, "no change")


def test_an_accent_pairs_however_it_is_spelled(tmp_path, empty_yard):
    for form in ("NFC", "NFD"):
        save_image(empty_yard, tmp_path / form / unicodedata.normalize(form, "café 1.png"))
    (line,) = json_lines(succeed("scd", "compare", "NFC", "NFD"))
    assert line["paired_by"] == "name"


def uneven_video(path):
    """The demo's start at 30 frames a second, but for two slow stretches. Its sides are odd."""
    scene, tick = DemoScene(), Fraction(1, 30)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", 30, options={"preset": "veryfast"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = 321, 181, "yuv444p"
        for stamp in [*range(0, 120, 4), *range(120, 240), *range(240, 360, 9)]:
            frame = av.VideoFrame.from_ndarray(
                cv2.resize(scene.draw(stamp / 30), (321, 181)), "rgb24"
            )
            frame.pts, frame.time_base = stamp, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def test_a_varying_frame_rate_keeps_its_times():
    (event,) = new_changes(succeed("scd-run", "--camera", uneven_video("é 1.MP4"), "--dwell", 3))
    assert event["since"] == pytest.approx(7, abs=0.7)
    assert event["box"] == pytest.approx(BOX, abs=0.04)


def test_frames_that_are_passed_over_alter_none_that_is_used():
    path = Path(uneven_video("uneven.mkv"))
    every = {frame.time_s: frame.rgb for frame in VideoFile(path).frames()}
    sampled = {frame.time_s: frame.rgb for frame in VideoFile(path).sampled(0.5)}
    firsts = {int(2 * time_s + 0.001): time_s for time_s in reversed(every)}
    assert list(sampled) == sorted(firsts.values())
    assert all(np.array_equal(rgb, every[time_s]) for time_s, rgb in sampled.items())


def test_a_title_that_is_not_utf_8_does_no_harm(tmp_path, empty_yard):
    path = save_video([empty_yard] * 3, tmp_path / "a.mp4")
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert len(list(VideoFile(path).frames())) == 3


def test_a_video_in_an_unknown_codec_is_named(tmp_path, empty_yard):
    path = save_video([empty_yard] * 3, tmp_path / "a.avi", codec="mpeg4")
    path.write_bytes(path.read_bytes().replace(b"FMP4", b"ZZZZ"))
    assert "cannot decode" in refusal("scd-run", "--camera", path)


@pytest.mark.parametrize(
    ("side", "cause"),
    [(15_900, "too large for the memory"), (17_000, "over 256 mega"), (60_000, "over 256 mega")],
)
def test_an_outsize_picture_is_refused_in_one_line(photos, side, cause):
    content = bytearray(photos[1].read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    photos[1].write_bytes(content)
    result = subprocess.run(
        command_line("scd", "compare", *photos),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9)),
    )
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr
