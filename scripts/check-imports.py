"""Proves that the library asks nothing of the host's allocator, nor of the C library what a bare thread cannot.

usage: check-imports.py LIBRARY OBJECT...
"""
import fnmatch
import pathlib
import re
import subprocess
import sys
import tomllib

RULES = tomllib.loads(pathlib.Path(__file__).with_name("imports.toml").read_text())


def plain(symbol: str) -> str:
    """Without what a version of glibc, or its checked variant, adds to a function's name."""
    return re.sub(r"^_+(isoc\d\d_)?(?!exit$)|(_chk|_2|64)$", "", symbol.partition("@")[0])


def undefined(*arguments: str) -> list[tuple[str, str]]:
    """Each file with a name that it does not define."""
    listing = subprocess.run(["nm", "--undefined-only", "-A", *arguments], check=True, capture_output=True, text=True)
    return [(line.partition(":")[0], plain(line.split()[-1])) for line in listing.stdout.splitlines()]


def matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def problems(library: str, objects: list[str]) -> list[str]:
    free = (RULES["anywhere"] + RULES["not_called"]).split()
    imported = {name for _, name in undefined("--dynamic", library) if not matches(name, free)}
    found = [f"{library} imports {name}" for name in sorted(imported)
             if not matches(name, [*RULES["not_reached"].split(), *RULES["with_libc"]])]
    for path, name in undefined(*objects):
        callers = [f"*/obj/{file}.o" for pattern, files in RULES["with_libc"].items() if matches(name, [pattern])
                   for file in files]
        if name in imported and not matches(path, callers):
            found.append(f"{path} calls {name}")
    return found


def main() -> int:
    found = problems(sys.argv[1], sys.argv[2:])
    for problem in found:
        print(f"{problem}, which scripts/imports.toml does not allow", file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
