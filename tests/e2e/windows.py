"""Makes directories of windows, as `dir` leaves them, of any length of time."""
import gzip
import time

from pprof_file import SECOND, field, varint
from pprof_reader import fields

NOON = 1735732800 * SECOND  # 2025-01-01 12:00 UTC
MINUTE = 60 * SECOND
TIME = 9


def window_path(folder, start, event="wall"):
    folder.mkdir(exist_ok=True)
    return folder / time.strftime(f"a.shop.{event}.7.%Y%m%dT%H%M%S.{start // 1000 % 10**6:06}Z.pb.gz",
                                  time.gmtime(start // SECOND))


def repeat_window(source, folder, count):
    """Copies a `wall` profile to windows that are a minute apart, from noon."""
    data = gzip.decompress(source.read_bytes())
    head, rest = data.split(varint(TIME << 3) + varint(fields(data)[TIME][0]), 1)
    rest = gzip.compress(rest, 1)
    for start in range(NOON, NOON + count * MINUTE, MINUTE):
        window_path(folder, start).write_bytes(gzip.compress(head + field(TIME, start)) + rest)
    return folder
