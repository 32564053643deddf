"""The tarballs that `make release` has written, and programs to try them on."""
import os
import pathlib

from harness import BUILD, JDKS, WORKLOADS, read_folded, run, weight

SYSROOTS = pathlib.Path(os.environ.get("SYSROOTS") or
                        pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache", "sigwalk"))
LIBC_MIX = WORKLOADS / "native/libc_mix.c"
ARM_CC = "aarch64-linux-gnu-gcc"


def unpack(arch, folder):
    """Returns the top folder."""
    tarball, = (BUILD / "release").glob(f"sigwalk-*-linux-{arch}.tar.gz")
    run("tar", "-xf", tarball, "-C", folder)
    return folder / tarball.name.removesuffix(".tar.gz")


def jni_includes():
    return [f"-I{JDKS[-1].home}/include", f"-I{JDKS[-1].home}/include/linux"]


def compile_c(compiler, source, output, *flags):
    output.parent.mkdir(parents=True, exist_ok=True)
    run(compiler, "-O2", "-D_GNU_SOURCE", "-fPIC", "-pthread", source, *flags, "-o", output)
    return output


def assert_libc_mix_is_whole(case, path, parts=("work_with_signals_blocked", "work_in_handler", "work_at_exit")):
    stacks = read_folded(path)
    case.assertLessEqual(weight(stacks, "[broken"), 0.005 * stacks.total(),
                         [stack for stack in stacks if "[broken" in str(stack)])
    for part in parts:
        case.assertGreater(weight(stacks, part, "sort_numbers"), 0, part)
    case.assertGreater(weight(stacks, "qsort", "compare"), 0)
    for stack in stacks:
        for caller, callee in zip(stack, stack[1:]):
            if callee in ("sort_numbers", "match_pattern", "write_dates"):
                case.assertRegex(caller, r"^work$|^\[broken", stack)
        if "regexec" in stack and not stack[0].startswith("[broken"):
            case.assertIn("match_pattern", stack)
