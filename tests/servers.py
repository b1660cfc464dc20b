"""Real servers and small cameras on loopback, and `scd-run` as a service beside them."""

import getpass
import http.server
import io
import json
import re
import shutil
import socket
import ssl
import subprocess
import threading
import time
import urllib.error
import urllib.request
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from commands import command_line
from media import BOX_WINDOW
from paho.mqtt import client as paho
from PIL import Image

from scd_edge.io.sources.demo import DemoScene

# A proxy in the environment must not carry loopback requests elsewhere.
_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def program(name):
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return found or pytest.skip(f"{name} is not installed; .ci/run installs it")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.03)
    return result


def self_signed(folder):
    """A certificate for 127.0.0.1, and its key."""
    certificate, key = Path(folder) / "certificate.pem", Path(folder) / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=yard -addext subjectAltName=IP:127.0.0.1"
    line = [program("openssl"), *request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(line, check=True, capture_output=True)
    return certificate, key


class Yard:
    """A live scene with sensor noise, which a test alters as it runs."""

    def __init__(self, size=(640, 360)):
        scene, rng = DemoScene(), np.random.default_rng(0)
        self._empty, self._box = scene.draw(0), scene.draw(11)[BOX_WINDOW]
        self._noise = rng.integers(0, 5, (7, *self._empty.shape), np.uint8)
        self.box, self.size, self.count, self.alter = False, size, 0, None

    def frame(self):
        self.count += 1
        image = self._empty.copy()
        if self.box:
            image[BOX_WINDOW] = self._box
        image = cv2.resize(cv2.add(image, self._noise[self.count % 7]), self.size)
        return self.alter(image) if self.alter else image

    def jpeg(self):
        content = io.BytesIO()
        # Every so often the colour format changes, as a trail camera's does.
        subsampling = "4:2:2" if self.count // 10 % 2 else "4:2:0"
        Image.fromarray(self.frame()).save(content, "JPEG", quality=90, subsampling=subsampling)
        return content.getvalue()


class HttpPeer(http.server.ThreadingHTTPServer):
    """A camera at /mjpeg, /snapshot.jpg and /silent, and a webhook at /hook."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.yard, self.login, self.spoil, self.connections = Yard(), None, None, 0
        self.posts, self.hook_status, self.closing = [], 200, threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def do_GET(self):
        peer = self.server
        peer.connections += 1
        if peer.login and self.headers["Authorization"] != peer.login:
            self.reply(401, WWW_Authenticate='Basic realm="camera"', Content_Length=0)
        elif self.path.startswith("/silent"):
            peer.closing.wait()
        elif self.path.startswith("/snapshot.jpg"):
            jpeg = peer.yard.jpeg()
            self.reply(200, Content_Type="image/jpeg", Content_Length=len(jpeg))
            self.wfile.write(jpeg)
        elif self.path.startswith("/mjpeg"):
            self.reply(200, Content_Type="multipart/x-mixed-replace; boundary=frame")
            with suppress(OSError):
                while not peer.closing.wait(0.07):
                    jpeg = (peer.spoil or bytes)(peer.yard.jpeg())
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}"
                    self.wfile.write(head.encode() + b"\r\n\r\n" + jpeg + b"\r\n")
        else:
            self.reply(404, Content_Length=0)

    def do_POST(self):
        line = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.hook_status  # or a function of the line
        if (status := status(line) if callable(status) else status) == 200:
            self.server.posts.append(line | {"login": self.headers["Authorization"]})
        self.reply(status, Content_Length=0, Location="/snapshot.jpg")


class Daemon:
    def __init__(self, command, port):
        self._command, self.port = command, port
        self.start()

    def start(self):
        self._process = subprocess.Popen(
            self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(listens)

    def stop(self):
        self._process.kill()
        self._process.wait()


def mosquitto(folder, certificate=None, login=None, settings=()):
    port, config = free_port(), Path(folder) / "mosquitto.conf"
    # Started by root it would become another user, who cannot read the folder.
    lines = [f"user {getpass.getuser()}", f"listener {port} 127.0.0.1", *settings]
    if certificate:
        lines += [f"certfile {certificate[0]}", f"keyfile {certificate[1]}"]
    if login:
        passwords = config.with_name("passwords")
        subprocess.run([program("mosquitto_passwd"), "-c", "-b", passwords, *login], check=True)
    lines.append(f"password_file {passwords}" if login else "allow_anonymous true")
    config.write_text("\n".join(lines) + "\n")
    return Daemon([program("mosquitto"), "-c", config], port)


class Listener:
    def __init__(self, port):
        self.messages = []
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self.client.on_message = lambda _, __, message: self.messages.append(message)
        self.client.on_connect = lambda client, *_: client.subscribe("#", qos=1)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()

    def on(self, ending):
        return [message.payload for message in self.messages if message.topic.endswith(ending)]

    def last(self, ending):
        return (self.on(ending) or [None])[-1]

    def events(self):
        """As stdout has them."""
        lines = map(json.loads, self.on("/events"))
        return [{key: line[key] for key in line.keys() - {"text", "url"}} for line in lines]


def write_site(broker, cameras):
    mqtt = {"url": f"mqtt://127.0.0.1:{broker.port}"}
    site = {"name": "box", "defaults": {"dwell": 1}, "web": {"listen": "0"}, "mqtt": mqtt}
    Path("site.yaml").write_text(json.dumps(site | {"cameras": cameras}))
    return "--config", "site.yaml"


class Ntfy(Daemon):
    topic = "a-secret-topic"

    def __init__(self, folder, takes_pictures=True):
        port, config = free_port(), Path(folder) / "ntfy.yml"
        self._url = f"http://127.0.0.1:{port}"
        self.address = f"ntfy://127.0.0.1:{port}/{self.topic}?mode=private"
        settings = {"listen-http": f"127.0.0.1:{port}", "base-url": self._url}
        settings["visitor-request-limit-exempt-hosts"] = "127.0.0.1"
        if takes_pictures:
            settings["attachment-cache-dir"] = str(Path(folder) / "attachments")
        config.write_text(json.dumps(settings))
        super().__init__([program("ntfy"), "serve", "--config", config], port)

    def messages(self):
        time.sleep(0.2)
        with _opener.open(f"{self._url}/{self.topic}/json?poll=1") as response:
            return list(map(json.loads, response))

    def picture(self, message):
        with _opener.open(message["attachment"]["url"]) as response:
            return response.read()


def mediamtx(folder, reader_password=None, certificate=None, tls_port=None):
    port, config = free_port(), Path(folder) / "mediamtx.yml"
    reader = {"user": "viewer", "pass": reader_password} if reader_password else {"user": "any"}
    settings = {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        **dict.fromkeys(["rtmp", "hls", "webrtc", "srt", "api", "metrics", "playback"], False),
        "authInternalUsers": [
            {"user": "any", "permissions": [{"action": "publish"}]},
            reader | {"permissions": [{"action": "read"}]},
        ],
        "paths": {"all_others": {}},
    }
    if certificate:
        settings |= {
            "rtspEncryption": "optional",
            "rtspsAddress": f"127.0.0.1:{tls_port}",
            "rtspServerCert": str(certificate[0]),
            "rtspServerKey": str(certificate[1]),
        }
    config.write_text(json.dumps(settings))
    return Daemon([program("mediamtx"), config], port)


class Publisher(threading.Thread):
    """Sends a Yard to an RTSP server as H.264, and comes back when the server does."""

    def __init__(self, port, yard):
        super().__init__(daemon=True)
        self._url, self._yard, self._closing = (
            f"rtsp://127.0.0.1:{port}/yard",
            yard,
            threading.Event(),
        )
        self.start()

    def run(self):
        while not self._closing.wait(0.1):
            with suppress(av.FFmpegError):
                self._publish()

    def _publish(self):
        with av.open(self._url, "w", "rtsp", container_options={"rtsp_transport": "tcp"}) as out:
            options = {"preset": "ultrafast", "tune": "zerolatency", "g": "10", "crf": "20"}
            stream, size = out.add_stream("h264", 10, options=options), self._yard.size
            codec = stream.codec_context
            codec.width, codec.height = size
            for index in range(10**9):
                if self._closing.wait(0.1) or self._yard.size != size:
                    return
                picture = av.VideoFrame.from_ndarray(self._yard.frame(), format="rgb24")
                picture.pts, picture.time_base = index, Fraction(1, 10)
                out.mux(stream.encode(picture))

    def stop(self):
        self._closing.set()
        self.join()


class Client:
    """Requests to the page at `self.page`, with `self._token`."""

    def request(self, path, method="GET", body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        usual = {"Content-Type": "application/json"}
        if self._token:
            usual["Authorization"] = f"Bearer {self._token}"
        content = None if method == "GET" else json.dumps(body or {}).encode()
        asked = urllib.request.Request(self.page + path, content, usual | headers, method=method)
        try:
            with _opener.open(asked, timeout=10) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def press(self, path, method="POST", body=None):
        status, content = self.request(f"api/cameras/{path}", method, body)
        assert status == 200, content

    def cameras(self):
        return {
            camera["name"]: camera
            for camera in json.loads(self.request("api/cameras")[1])["cameras"]
        }


class Run(Client):
    """A running `scd-run`, with what it has printed so far."""

    def __init__(self, *arguments, command=None, token=None):
        self.lines, self.read_at, self.log, self._token = [], [], [], token
        command = [*(command or command_line("scd-run")), *map(str, arguments)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(command, text=True, **pipes)
        self._readers = [
            threading.Thread(target=self._collect, args=pipe, daemon=True)
            for pipe in (
                (self.process.stdout, self.lines, self._parsed),
                (self.process.stderr, self.log, str),
            )
        ]
        for reader in self._readers:
            reader.start()

    def _parsed(self, line):
        self.read_at.append(time.time())
        return json.loads(line)

    @staticmethod
    def _collect(pipe, lines, parse):
        with pipe:
            for line in pipe:
                lines.append(parse(line))

    def until(self, condition):
        def met_while_running():
            assert self.process.poll() is None, self.said
            return condition()

        try:
            return wait_until(met_while_running)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.said}\n{self.lines}") from None

    @property
    def said(self):
        return "".join(self.log)

    @property
    def page(self):
        return self.until(lambda: re.search(r"live page: (\S+)", self.said))[1]

    @property
    def story(self):
        """Its events but for updates, such as "new change", "end accepted" or "new offline"."""
        return story(self.lines)

    def told(self, *wanted):
        self.until(lambda: len(self.story) >= len(wanted))
        assert self.story == list(wanted), self.said

    def shows(self, status, camera="yard"):
        self.until(lambda: self.cameras()[camera]["status"] == status)
        return self

    def watch_for(self, frames, camera="yard"):
        target = self.cameras()[camera]["frames"] + frames
        self.until(lambda: self.cameras()[camera]["frames"] >= target)

    def metric(self, name, camera="yard"):
        found = re.search(
            rf'^scd_{name}{{camera="{camera}"}} (\S+)', self.request("metrics")[1].decode(), re.M
        )
        return float(found[1])

    def stop(self):
        self.process.terminate()
        status = self._ended()
        assert status == 0, f"{status}\n{self.said}"

    def kill(self):
        self.process.kill()
        self._ended()

    def _ended(self):
        status = self.process.wait(30)
        self.process.stdin.close()
        for reader in self._readers:
            reader.join()
        return status


def story(lines):
    return [
        f"{line['type']} {line.get('state') or line.get('reason') or 'change'}"
        for line in lines
        if line["type"] != "update"
    ]
