"""The command line of a benchmark that has parts, and runs beside async-profiler."""
import argparse
import os
from typing import Collection


def parse(parser: argparse.ArgumentParser, parts: Collection[str], target: str,
          without_peer: Collection[str] = ()) -> argparse.Namespace:
    """Adds the choice of parts to the parser's own options. `target` is the benchmark's name for make."""
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; all by default")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    if set(given.parts or parts) - set(without_peer) and not os.path.isfile(os.environ.get("PEER", "")):
        parser.error(f"give the peer's library: make {target} PEER=/path/to/libasyncProfiler.so")
    return given
