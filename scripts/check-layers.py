"""Checks that each folder includes only those before it, and that machine and libc details stay behind their seams.

usage: check-layers.py FOLDER...     (in order, from the top of the tree)
Includes that obey the order one by one obey it indirectly too.
"""
import pathlib
import re
import sys

# The first steps through frames as the walker does, and the second may use anything.
PART_OF = {r"platform/arch/\w+/steps/": "walker", r"platform/arch/\w+/tests/": "cli"}
FIRST_WITH_JNI = "walker"
# What only one folder may hold.
SEAMS = {
    "platform/arch": (r"\bREG_(R[A-Z]{2}|R\d+|EFL|ERR|TRAPNO)\b|\b(gregs|greg_t|uc_mcontext)\b|\b(X86|A64)_|"
                      r"\b(DWARF|COLUMN)_[RX](\d+|[A-Z]{2})\b|__x86_64__|__aarch64__|\b(__)?asm(__)? volatile",
                      "names a register or the processor"),
    "platform/os": (r'"/proc\b|__GLIBC|\b_dl_\w+|\b_r_debug\b|<gnu/|\bprogram_invocation_',
                    "is about /proc or one C library"),
}


def folder_of(path: str, order: list[str]) -> str:
    """The innermost one in the order that holds the path."""
    innermost = max((folder for folder in order if path.startswith(f"{folder}/")), key=len, default="")
    return next((whole for part, whole in PART_OF.items() if re.match(part, path)), innermost)


def problems_in(path: pathlib.Path, order: list[str]) -> list[str]:
    rank, found = order.index(folder_of(str(path), order)), []
    code = re.sub(r"/\*.*?\*/", lambda comment: "\n" * comment[0].count("\n"), path.read_text(), flags=re.S)
    for number, line in enumerate(code.split("\n"), 1):
        included = re.match(r'#\s*include ["<](.*)[">]', line)
        header = included[1] if included else ""
        if '"' in line and folder_of(header, order) in order[rank + 1:]:
            found.append(f"{path}:{number}: includes {header}, which comes later in the order")
        if header in ("jni.h", "jvmti.h", "api/include/sigwalk_asgct.h") and rank < order.index(FIRST_WITH_JNI):
            found.append(f"{path}:{number}: includes {header}, which no folder before {FIRST_WITH_JNI}/ may")
        found += [f"{path}:{number}: {what}, which belongs in {seam}/" for seam, (pattern, what) in SEAMS.items()
                  if not path.is_relative_to(seam) and re.search(pattern, line)]
    return found


def main(order: list[str]) -> int:
    problems = [problem for path in sorted({path for folder in order for path in pathlib.Path(folder).rglob("*.[ch]")})
                for problem in problems_in(path, order)]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
