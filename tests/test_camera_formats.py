"""What cameras and video files really hold: odd framing, logins, sizes, pixel shapes and depths."""

import hashlib
import re
import struct
import sys
import zlib
from itertools import pairwise
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from cameras import OK, complaint, encode, first_picture, jpeg_of, reading, serving
from servers import program, wait_until

from scd_edge.errors import InputError
from scd_edge.io.sources import live, open_source
from scd_edge.io.sources.jpegs import JpegSplitter
from scd_edge.io.sources.stream import KNOWS_SHA_256

HEAD = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
FRAMINGS = {
    "by the book": lambda jpeg: b"--b\r\n" + HEAD % len(jpeg) + jpeg + b"\r\n",
    "boundary last, as on an ESP32": lambda jpeg: HEAD % len(jpeg) + jpeg + b"\r\n--b\r\n",
    "no length": lambda jpeg: b"\r\n--b\r\nContent-type: image/jpg\r\n\r\n" + jpeg,
    "wrong length": lambda jpeg: b"--b\r\n" + HEAD % 10 + jpeg + b"\r\n",
    "no dashes or returns": lambda jpeg: b"b\nX-Timestamp: 1.5\n\n" + jpeg + b"\n",
    "padded": lambda jpeg: HEAD % len(jpeg) + jpeg + bytes(300),
    "bare": lambda jpeg: jpeg,
    "no end marker": lambda jpeg: (b"--b\r\n" + HEAD % len(jpeg) + jpeg[:-2] + b"\r\n") * 2,
}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def frames_of(path):
    return [frame.rgb for frame in open_source(str(path)).frames()]


@pytest.mark.parametrize("framing", FRAMINGS)
def test_a_jpeg_is_shown_as_soon_as_it_has_come_however_it_is_framed(framing, empty_yard):
    head = b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=b\r\n\r\n"
    with serving(lambda _: head + FRAMINGS[framing](jpeg_of(empty_yard)), hold=True) as host:
        assert cv2.PSNR(first_picture(f"http://{host}/"), empty_yard) > 28


def test_jpegs_are_found_wherever_the_stream_is_cut():
    rng = np.random.default_rng(0)
    for _ in range(50):
        pictures = rng.integers(0, 256, (4, 24, 24, 3), np.uint8)
        thumbnail = jpeg_of(pictures[0, :8, :8])
        jpegs = [
            jpeg_of(pictures[0]),
            jpeg_of(pictures[1], exif=b"Exif\0\0" + thumbnail),
            jpeg_of(pictures[2], progressive=True),
            jpeg_of(pictures[3], restart_marker_blocks=1),
        ]
        sent = b"".join(rng.bytes(rng.integers(40)) + jpeg for jpeg in jpegs)
        cuts = [0, *sorted(rng.integers(len(sent), size=rng.integers(2000))), len(sent)]
        splitter = JpegSplitter()
        pieces = (sent[start:end] for start, end in pairwise(cuts))
        assert [jpeg for piece in pieces for jpeg in splitter.add(piece)] == jpegs


@pytest.mark.parametrize("name", ["snapshot.png", "stream.ts"])
def test_an_http_camera_need_not_send_jpegs(name, empty_yard):
    if name == "stream.ts":
        encode([empty_yard] * 20, name, "h264", "yuv420p", preset="ultrafast")
    else:
        cv2.imwrite(name, empty_yard[..., ::-1])
    with serving(lambda _: OK + Path(name).read_bytes()) as host:
        assert cv2.PSNR(first_picture(f"http://{host}/"), empty_yard) > 28


def test_a_camera_that_sends_only_damaged_snapshots_is_named(caplog, monkeypatch, empty_yard):
    monkeypatch.setattr(live, "LONGEST_WAIT_FOR_PICTURE_S", 0.1)
    jpeg = jpeg_of(empty_yard)
    with serving(lambda _: OK + jpeg[: len(jpeg) // 2]) as host:
        assert "no whole picture" in complaint(caplog, f"http://{host}/", fps=20)


def digest_camera(algorithm, jpeg):
    def digest(*parts):
        return hashlib.new(algorithm.replace("-", ""), ":".join(parts).encode()).hexdigest()

    right = digest(digest("me", "yard", "hunter2"), "once", digest("GET", "/"))
    challenge = f'WWW-Authenticate: Digest realm="yard", nonce="once", algorithm={algorithm}'
    refusal = f"HTTP/1.0 401 No\r\n{challenge}\r\nContent-Length: 0\r\n\r\n".encode()
    return serving(lambda request: OK + jpeg if right in request else refusal)


@pytest.mark.parametrize("algorithm", ["MD5", "SHA-256"])
def test_a_digest_login_works_or_says_what_to_do(algorithm, caplog, empty_yard):
    with digest_camera(algorithm, jpeg_of(empty_yard)) as host:
        if algorithm == "MD5" or KNOWS_SHA_256:
            assert first_picture(f"http://me:hunter2@{host}/").shape == empty_yard.shape
        else:
            said = complaint(caplog, f"http://me:hunter2@{host}/")
            assert "set the camera's digest algorithm to MD5" in said
        wrong = complaint(caplog, f"http://me:hunter3@{host}/")
        assert "check the user and password" in wrong
        assert "hunter" not in wrong
        assert "it asks for a login" in complaint(caplog, f"http://{host}/")


@pytest.mark.parametrize(("status", "said"), [(403, "locked out"), (404, "check the path")])
def test_a_refusal_has_a_remedy(status, said, caplog):
    with serving(lambda _: b"HTTP/1.0 %d No\r\n\r\n" % status) as host:
        assert said in complaint(caplog, f"http://{host}/")


def huge_jpeg(pixels):
    jpeg = jpeg_of(pixels)
    at = jpeg.index(b"\xff\xc0") + 5
    return (
        jpeg[:at] + struct.pack(">HH", 12000, 12000) + jpeg[at + 4 : -2] + bytes(10**6) + jpeg[-2:]
    )


def huge_png(pixels):
    png = cv2.imencode(".png", pixels)[1].tobytes()
    header = b"IHDR" + struct.pack(">II", 12000, 12000) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.parametrize("huge", [huge_jpeg, huge_png])
def test_a_huge_live_picture_is_refused_by_its_header(huge, caplog, empty_yard):
    with serving(lambda _: OK + huge(empty_yard)) as host:
        assert "over 70 megapixels" in complaint(caplog, f"http://{host}/")


def test_a_huge_picture_from_a_pipeline_is_refused_by_its_header(caplog, fake_launcher):
    fake_launcher("output.write(b'YUV4MPEG2 C420 W12000 H12000 Ip F5:1 A1:1\\nFRAME\\n'); wait()")
    assert "over 70 megapixels" in complaint(caplog, "videotestsrc ! queue")


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "ffv1"), ("a.avi", "mjpeg")])
def test_a_video_whose_header_states_a_huge_size_is_refused(name, codec, empty_yard):
    with av.open(name, "w") as container:
        stream = container.add_mux_stream(codec, 5, width=12000, height=12000)
        for index in range(3):
            packet = av.Packet(huge_jpeg(empty_yard))
            packet.stream, packet.pts, packet.dts, packet.is_keyframe = stream, index, index, True
            container.mux(packet)
    with pytest.raises(InputError, match="over 70 megapixels"):
        open_source(name)


def test_a_huge_frame_inside_a_video_is_named_and_passed_over(caplog, empty_yard):
    good = jpeg_of(empty_yard)
    Path("a.mjpeg").write_bytes(good * 3 + huge_jpeg(empty_yard) + good * 2)
    assert len(frames_of("a.mjpeg")) == 5
    assert "over 70 megapixels" in caplog.text


@pytest.mark.parametrize(
    ("name", "codec", "aspect", "width"),
    [
        ("a.mp4", "h264", "2", 320),
        ("a.ts", "h264", "8/9", 720),
        ("a.avi", "mpeg4", "4/3", 480),
        ("a.avi", "ffv1", "2", 320),  # only the container knows
    ],
)
def test_pixels_are_made_square(name, codec, aspect, width, empty_yard):
    if codec == "ffv1" and av.library_versions["libavformat"] < (63,):
        pytest.skip("this PyAV cannot write a container's pixel shape")
    squeezed = cv2.resize(empty_yard, (width, 360), interpolation=cv2.INTER_AREA)
    encode([squeezed] * 20, name, codec, "yuv420p", aspect=aspect)
    pictures = [frames_of(name)[0]]
    if name == "a.ts":
        with serving(lambda _: OK + Path(name).read_bytes()) as host:
            pictures.append(first_picture(f"http://{host}/"))
    for picture in pictures:
        assert cv2.PSNR(picture, empty_yard) > 24


@pytest.mark.parametrize(
    ("pixel_format", "low", "channels"),
    [("gray16le", 29000, ()), ("gray12le", 900, ()), ("gbrp16le", 29000, (3,))],
)
def test_a_deep_video_keeps_its_values(pixel_format, low, channels):
    values = np.random.default_rng(0).integers(low, low + 700, (48, 64, *channels), np.uint16)
    encode([values] * 2, "a.mkv", "ffv1", pixel_format, given_as=pixel_format)
    picture = frames_of("a.mkv")[0]
    assert picture.dtype == np.uint16
    assert np.array_equal(picture, values)


def test_ordinary_10_bit_video_is_8_bit_rgb(empty_yard):
    encode([empty_yard] * 2, "a.mkv", "h264", "yuv420p10le", preset="ultrafast")
    assert cv2.PSNR(frames_of("a.mkv")[0], empty_yard) > 28


class Webcam:
    """Takes the nearest mode that it has, as V4L2 does. Every other JPEG is cut short."""

    def __init__(self, modes, pixels):
        self.modes, self.pixels, self.grabbed = modes, pixels, 0
        self.asked = {cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"YUYV")}

    def mode(self):
        form = int(self.asked[cv2.CAP_PROP_FOURCC]).to_bytes(4, "little").decode()
        form = form if form in self.modes else "YUYV"
        width = self.asked.get(cv2.CAP_PROP_FRAME_WIDTH, 640)
        return form, min(self.modes[form], key=lambda size: abs(size[0] - width))

    def set(self, setting, value):
        self.asked[setting] = value

    def get(self, setting):
        form, size = self.mode()
        sides = {cv2.CAP_PROP_FRAME_WIDTH: size[0], cv2.CAP_PROP_FRAME_HEIGHT: size[1]}
        return sides.get(setting, cv2.VideoWriter.fourcc(*form))

    def grab(self):
        self.grabbed += 1
        return self.grabbed < 200

    def retrieve(self):
        picture = cv2.resize(self.pixels, self.mode()[1])
        if self.asked.get(cv2.CAP_PROP_CONVERT_RGB, 1):
            return True, np.ascontiguousarray(picture[..., ::-1])
        jpeg = np.frombuffer(jpeg_of(picture), np.uint8)[None]
        return True, jpeg[:, : jpeg.size // 2] if self.grabbed % 2 else jpeg

    def isOpened(self):
        return True

    def release(self):
        pass


VGA, HD = (640, 480), (1280, 720)


@pytest.mark.parametrize(
    ("modes", "resolution", "wanted"),
    [
        ({"YUYV": [VGA, HD], "MJPG": [VGA, HD]}, None, ("MJPG", VGA)),
        ({"YUYV": [VGA], "MJPG": [HD]}, None, ("YUYV", VGA)),  # the view that it always had
        ({"YUYV": [VGA]}, None, ("YUYV", VGA)),
        ({"YUYV": [VGA], "MJPG": [VGA, HD]}, HD, ("MJPG", HD)),
        ({"YUYV": [VGA]}, HD, ("YUYV", VGA)),
    ],
)
def test_a_usb_cameras_mode(modes, resolution, wanted, monkeypatch, caplog, empty_yard):
    webcam = Webcam(modes, empty_yard)
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: webcam)
    picture = first_picture("0", resolution=resolution)
    assert webcam.mode() == wanted
    assert cv2.PSNR(picture, cv2.resize(empty_yard, wanted[1])) > 28
    assert ("no such resolution" in caplog.text) == (resolution not in (None, wanted[1]))


@pytest.fixture
def fake_launcher(tmp_path, monkeypatch):
    """Puts a line of Python in the place of gst-launch-1.0."""

    def install(line):
        launcher = tmp_path / "gst-launch-1.0"
        launcher.write_text(
            f"#!{sys.executable} -S\nimport signal, sys, time\nfrom signal import pause as wait\n"
            f"output = open(int(sys.argv[-1][3:]), 'wb', 0)\n{line}\n"
        )
        launcher.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return install


ENDLESS_VIDEO = """
open('asked', 'w').write(' '.join(sys.argv))
print('GST_ARGUS: Setup Complete', flush=True)
output.write(b'YUV4MPEG2 C420 W64 H48 Ip F30:1 A1:1\\n')
def finish(*_):
    time.sleep(0.7)
    open('cleaned up', 'w')
    sys.exit()
signal.signal(signal.SIGINT, finish)
while True:
    try:
        output.write(b'FRAME\\n' + bytes(64 * 72))
    except OSError:
        pass
    time.sleep(0.02)
"""


def test_a_csi_camera_has_a_frame_rate_and_time_to_shut_down(fake_launcher):
    fake_launcher(ENDLESS_VIDEO)
    assert first_picture("csi://1").shape == (48, 64, 3)
    assert Path("cleaned up").exists()
    wanted = r"nvarguscamerasrc sensor-id=1 ! \S+width=1280,height=720,framerate=30/1 "
    assert re.search(wanted, Path("asked").read_text())


def test_a_pipeline_that_will_not_stop_is_killed(fake_launcher, monkeypatch):
    monkeypatch.setattr("scd_edge.io.sources.launch.STOP_WITHIN_S", 0.1)
    fake_launcher(ENDLESS_VIDEO.replace("0.7", "60"))
    first_picture("csi://0")
    assert not [line for line in command_lines() if str(Path.cwd()) in line]


def test_a_csi_cameras_error_is_passed_on(fake_launcher, caplog):
    fake_launcher("sys.exit('Error generated. execute:751 No cameras available')")
    assert "No cameras available" in complaint(caplog, "csi://0")


def command_lines():
    import psutil

    return [" ".join(child.cmdline()) for child in psutil.Process().children(recursive=True)]


@pytest.mark.parametrize(
    ("pipeline", "said"),
    [
        ("nosuchsrc ! queue", 'no element "nosuchsrc"'),
        ("filesrc location=absent.mp4 ! queue", "Resource not found"),
        ("nosuchsrc user-pw=hunter2 ! queue", 'no element "nosuchsrc"'),
        ("souphttpsrc user-pw=hunter2 timeout=hunter2 ! queue", "could not set property"),
        ("souphttpsrc location=http://me:hunter2@HOST/?pwd=hunter3 ! jpegdec", "Not Found"),
    ],
)
def test_a_pipelines_error_is_passed_on_without_its_password(pipeline, said, caplog):
    program("gst-launch-1.0")
    with serving(lambda _: b"HTTP/1.0 404 Not Found\r\n\r\n") as host:
        text = complaint(caplog, pipeline.replace("HOST", host))
    assert said in text
    assert "hunter" not in text


def test_a_pipelines_password_is_on_no_command_line(peer):
    program("gst-launch-1.0")
    peer.login = "Basic bWU6aHVudGVyMg=="
    source = f"souphttpsrc location={peer.url}/mjpeg user-id=me user-pw=hunter2 is-live=true"
    with reading(f"{source} do-timestamp=true ! multipartdemux ! jpegdec") as (_, seen):
        wait_until(lambda: seen)
        running = command_lines()
    assert running
    assert "hunter2" not in "".join(running)
    assert command_lines() == []
