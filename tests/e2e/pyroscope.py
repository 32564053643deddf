"""A local server that holds pushes to Pyroscope's contract, with that server's default limits."""
import dataclasses
import http.server
import json
import re
import ssl
import threading
import time

from harness import run
from pprof_reader import Profile, fields

PATH = "/push.v1.PusherService/Push"
STALL = "stall"
CODES = {400: "invalid_argument", 429: "resource_exhausted", 500: "internal"}


@dataclasses.dataclass
class Push:
    path: str
    headers: object
    labels: dict
    profile: Profile


def _require(condition, rule):
    if not condition:
        raise ValueError(rule)


def _check(path, headers, body):
    _require(path.endswith(PATH), "path")
    _require(headers["Content-Type"] == "application/proto", "content type")
    [series] = map(fields, fields(body)[1])
    pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(fields, series[1])]
    labels = dict(pairs)
    [profile] = [Profile(fields(sample)[1][0]) for sample in series[2]]
    _require(len(labels) == len(pairs), "duplicate label")
    _require(labels.get("__name__") and labels.get("service_name"), "missing label")
    _require(all(len(value.encode()) <= 2048 for value in labels.values()), "label value")
    _require(profile.size <= 2 << 20, "larger than the rate limit's burst")
    _require(len(profile.samples) <= 16000, "samples")
    _require(time.time() - 3600 < profile.start < time.time() + 600, "ingestion window")
    _require(profile.strings[0] == "" and profile.types and "-" not in "".join(profile.types), "malformed")
    for sample in profile.samples:
        names = labels.keys() | sample.labels.keys()
        _require(len(sample.values) == len(profile.types) and sample.depth <= 1000, "sample")
        _require(len(names) <= 30 and all(re.fullmatch(r"[A-Za-z_.][\w.]*", name) for name in names), "label names")
    return Push(path, headers, labels, profile)


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server.attempts.append(time.monotonic())
        status = scripted = server.script.pop(0) if server.script else 200
        if status == STALL:
            self.rfile.read()  # until the client gives up
            return
        try:
            push = _check(self.path, self.headers, body)
            status = 429 if server.is_over_limit(push) else status
            if status == 200:
                server.accepted.append(push)
        except Exception as error:
            server.violations.append(repr(error))
            status = 400
        answer = b"" if status == 200 else json.dumps({"code": CODES[status], "message": "as scripted"}).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(answer))
        if scripted == 429:
            self.send_header("Retry-After", 1)
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *arguments):
        pass


class Pyroscope(http.server.ThreadingHTTPServer):
    """Answers with the statuses of `script`, then accepts. It holds its port, but refuses connections until up()."""

    def __init__(self, script=(), tls=None):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.script, self.attempts, self.accepted, self.violations = list(script), [], [], []
        self.socket.bind(self.server_address)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.socket.getsockname()[1]}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.thread = None
        self.is_over_limit = lambda push: False

    def up(self):
        self.server_activate()
        self.thread = threading.Thread(target=self.serve_forever, args=[0.02], daemon=True)
        self.thread.start()
        return self

    def handle_error(self, *arguments):
        """A host that is killed hangs up in mid-request."""

    def server_close(self):
        if self.thread:
            self.shutdown()
        super().server_close()


def self_signed(folder):
    """A server's TLS settings, and the certificate to trust."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes",
        "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return tls, certificate
