"""Reads OTLP profiles without sigwalk's help, holding them to the rules of OTLP 1.11, Pyroscope and Parca."""
import collections
import dataclasses
import gzip
import http.server
import struct
import threading

from pprof_reader import fields, numbers

PATH = "/v1development/profiles"

Sample = collections.namedtuple("Sample", "stack attributes link values times")


@dataclasses.dataclass
class Profile:
    type: str
    period_type: str
    attributes: dict
    samples: list


def _value(data):
    value = fields(data)
    return value[1][0].decode() if value[1] else value[3][0]


class Request:
    """An index that is out of range raises, as does any other breach."""

    def __init__(self, body, path="", headers=None):
        top = fields(body)
        [resource_profiles], [dictionary] = map(fields, top[1]), map(fields, top[2])
        self.path, self.headers, self.size = path, headers, len(body)
        self.strings = [text.decode() for text in dictionary[5]]
        self.tables = {number: list(map(fields, dictionary[number])) for number in (1, 2, 3, 4, 6, 7)}
        assert self.strings[0] == ""
        for number, table in self.tables.items():
            assert not table[0], f"table {number} starts with a value"
        assert all("process.executable.build_id.gnu" in self._attributes(mapping[5]) for mapping in self.tables[1][1:])
        pairs = [(pair[1][0].decode(), _value(pair[2][0]))
                 for pair in map(fields, fields(resource_profiles[1][0])[1])]
        self.resource = dict(pairs)
        assert len(pairs) == len(self.resource)
        [scope_profiles] = map(fields, resource_profiles[2])
        self.profiles = [self._profile(fields(profile)) for profile in scope_profiles[2]]

    def _attributes(self, indices):
        pairs = [(self.strings[item[1][0]], _value(item[2][0])) for item in
                 (self.tables[6][index] for index in numbers(indices))]
        assert len(dict(pairs)) == len(pairs), "a key is repeated"
        return dict(pairs)

    def _names(self, index):
        location = self.tables[2][index]
        self._attributes(self.tables[1][sum(location[1])][5])
        self._attributes(location[4])
        return [self.strings[self.tables[3][fields(line)[1][0]][1][0]] for line in location[3]]

    def _sample(self, sample):
        link = self.tables[4][sum(sample[3])]
        assert not sum(sample[3]) or (len(link[1][0]), len(link[2][0])) == (16, 8)
        stack = [name for index in numbers(self.tables[7][sample[1][0]][1]) for name in self._names(index)]
        times = [time for time, in struct.iter_unpack("<Q", b"".join(sample[5]))]
        return Sample(stack, self._attributes(sample[2]),
                      (link[1][0].hex(), link[2][0].hex()) if sum(sample[3]) else None,
                      numbers(sample[4]), times)

    def _profile(self, profile):
        samples = [self._sample(fields(sample)) for sample in profile[2]]
        start, end = profile[3][0], profile[3][0] + profile[4][0]
        assert len({bool(sample.times) for sample in samples}) <= 1, "samples differ in shape"
        assert 0 < len(samples) <= 16000
        for sample in samples:
            assert len(sample.values) == 1 and len(sample.times) <= 1
            assert all(start <= time < end for time in sample.times)
        kind, period_kind = (self.strings[fields(profile[number][0])[1][0]] for number in (1, 5))
        return Profile(kind, period_kind, self._attributes(profile[11]), samples)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.server.clients.add(self.client_address)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, answer = self.server.script.pop(0) if self.server.script else (200, b"")
        try:
            assert self.headers["Content-Type"] == "application/x-protobuf"
            request = Request(gzip.decompress(body) if self.headers["Content-Encoding"] else body, self.path,
                              self.headers)
            (self.server.accepted if (status, answer) == (200, b"") else self.server.refused).append(request)
        except Exception as error:
            self.server.violations.append(repr(error))
        self.send_response(status)
        self.send_header("Content-Length", len(answer))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *arguments):
        pass


class Collector(http.server.ThreadingHTTPServer):
    """Answers with each status and body of `script`, and then accepts."""

    def __init__(self, script=(), tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.accepted, self.refused, self.violations = list(script), [], [], []
        self.clients = set()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def samples(self, kind):
        return [sample for request in self.accepted for profile in request.profiles if profile.type == kind
                for sample in profile.samples]

    def total(self, kind, function=""):
        return sum(sum(sample.values) for sample in self.samples(kind)
                   if any(function in name for name in sample.stack))

    def handle_error(self, *arguments):
        """A host that is killed hangs up in mid-request."""

    def server_close(self):
        self.shutdown()
        super().server_close()
