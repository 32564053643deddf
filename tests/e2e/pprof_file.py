"""Writes pprof files without sigwalk's help, as another producer would."""
import gzip
import pathlib

CPU = (("samples", "count"), ("cpu", "nanoseconds"))
WALL = (("samples", "count"), ("wall", "nanoseconds"))
ALLOC = (("alloc_objects", "count"), ("alloc_space", "bytes"), ("inuse_objects", "count"), ("inuse_space", "bytes"))
MS = 10**6
SECOND = 10**9


def varint(number):
    number &= 2**64 - 1
    groups = bytearray()
    while number >= 0x80:
        groups.append(number & 0x7f | 0x80)
        number >>= 7
    return bytes(groups) + bytes([number])


def zigzag(number):
    return 2 * abs(number) - (number < 0)


def deltas(numbers, start=0):
    return b"".join(varint(zigzag(number - before)) for before, number in zip([start, *numbers], numbers))


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """With its fields numbered from 1."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


class PprofFile:
    """Ids are sparse, numbers unpacked and strings first: all of it legal, and unlike what sigwalk writes."""

    def __init__(self, types=CPU, time=0, duration=0, comments=(), period=MS):
        self.strings = {b"": 0}
        self.ids = {}
        self.span_count = self.first_ms = 0
        self.has_times = False
        self.parts = [field(1, message(*map(self.string, pair))) for pair in types]
        self.parts += [field(9, time), field(10, duration), field(11, message(*map(self.string, types[-1]))),
                       field(12, period)]
        self.parts += [field(13, self.string(comment)) for comment in comments]

    def string(self, text):
        return self.strings.setdefault(text.encode("utf-8", "surrogateescape"), len(self.strings))

    def _item(self, number, *values, rest=b""):
        key = (number, values, rest)
        if key not in self.ids:
            self.ids[key] = 3 * len(self.ids) + 2
            self.parts.append(field(number, message(self.ids[key], *values) + rest))
        return self.ids[key]

    def location(self, *names, line=0, mapping="[java compiled]"):
        """A frame, followed by those inlined into it."""
        functions = [self._item(5, self.string(name), 0, self.string(name.split(".")[0] + ".java")) for name in names]
        lines = b"".join(field(4, message(function, line)) for function in reversed(functions))
        return self._item(4, self._item(3, 0, 0, 0, self.string(mapping), 0, int(bool(names))), 0, rest=lines)

    def function(self, name, file):
        return self._item(5, self.string(name), 0, self.string(file))

    def location_at(self, function, line):
        return self._item(4, 0, 0, rest=field(4, message(function, line)))

    def span(self, name, start_ms, duration_ms, parent=0, trace="", has_ended=True, identity=None):
        """Returns its number. Times count from the profile's."""
        self.span_count += 1
        values = (name.encode(), trace.encode(), zigzag(start_ms * MS), round(duration_ms * MS),
                  parent and self.span_count - parent, int(has_ended))
        self.parts.append(field(1002, b"\x09" + (identity or self.span_count).to_bytes(8, "little") +
                                b"".join(field(number, value) for number, value in enumerate(values, 2))))
        return self.span_count

    def add(self, stack, *values, at=(), spans=(), **labels):
        """The stack is root first, and holds names or locations. Times in `at` share the values equally."""
        locations = [self.location(frame) if isinstance(frame, str) else frame for frame in reversed(stack)]
        encoded = [message(self.string(key), self.string(value)) if isinstance(value, str)
                   else message(self.string(key), 0, value, self.string("bytes")) for key, value in labels.items()]
        times = b"".join(field(number, deltas(list(numbers), start))
                         for number, numbers, start in ((1001, at, self.first_ms), (1004, spans, 0)) if numbers)
        if at:
            self.first_ms, self.has_times = at[0], True
        self.parts.append(field(2, b"".join(field(number, item) for number, items in
                                            enumerate((locations, values, encoded), 1) for item in items) + times))
        return self

    def ticks(self, stack, at, span=0, **labels):
        """A sample of 10 ms at each time."""
        return self.add(stack.split(";") if isinstance(stack, str) else stack, len(at), len(at) * 10 * MS, at=at,
                        spans=[span] * len(at) if span else (), **labels)

    def cpu(self, stack, ms, **labels):
        return self.add(stack.split(";") if isinstance(stack, str) else stack, ms, ms * MS, **labels)

    def save(self, path):
        data = b"".join([field(6, text) for text in self.strings] + self.parts + [field(1001, 1)] * self.has_times)
        pathlib.Path(path).write_bytes(gzip.compress(data, 1) if str(path).endswith(".gz") else data)
        return path
