"""Reads pprof files without sigwalk's help."""
import collections
import gzip
import pathlib


def _varint(data, at):
    number = shift = 0
    while True:
        number |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return number, at


def fields(data):
    """The values of each field of a protobuf message, by number."""
    found, at = collections.defaultdict(list), 0
    while at < len(data):
        key, at = _varint(data, at)
        value, at = (int.from_bytes(data[at:at + 8], "little"), at + 8) if key & 7 == 1 else _varint(data, at)
        if key & 7 == 2:
            assert at + value <= len(data), "cut short"
            value, at = data[at:at + value], at + value
        found[key >> 3].append(value)
    return found


def numbers(values):
    """A repeated field, packed or not."""
    found = []
    for value in values:
        at = 0
        if isinstance(value, int):
            found.append(value)
        while isinstance(value, bytes) and at < len(value):
            number, at = _varint(value, at)
            found.append(number)
    return found


Sample = collections.namedtuple("Sample", "depth values labels")


class Profile:
    """Times are in seconds."""

    def __init__(self, source):
        data = gzip.decompress(source if isinstance(source, bytes) else pathlib.Path(source).read_bytes())
        top = fields(data)
        self.size = len(data)
        self.strings = [text.decode() for text in top[6]]
        self.types = [self.strings[fields(kind)[1][0]] for kind in top[1]]
        self.shown_type = self.strings[sum(top[14])]
        self.comments = [self.strings[index] for index in numbers(top[13])]
        self.start, self.duration = sum(top[9]) / 1e9, sum(top[10]) / 1e9
        self.end = self.start + self.duration
        self.locations = [(sum(location[3]), len(location[4])) for location in map(fields, top[4])]
        self.samples = [Sample(len(numbers(sample[1])), numbers(sample[2]), dict(map(self._label, sample[3])))
                        for sample in map(fields, top[2])]

    def _label(self, data):
        label = fields(data)
        return self.strings[label[1][0]], self.strings[sum(label[2])]

    def total(self, kind):
        return sum(sample.values[self.types.index(kind)] for sample in self.samples)

    @property
    def cpu(self):
        return self.total("cpu") / 1e9
