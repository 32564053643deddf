"""An emulated Arm machine, with real JVMs on it. Its files have the same paths as here."""
import dataclasses
import os
import pathlib
import shlex
import shutil
import tempfile

from harness import ROOT, Jdk, run
from release import SYSROOTS

# Debian's suite for each JDK. The machine's own libraries are the first's.
SUITES = {25: "trixie", 21: "trixie", 17: "bookworm"}
KERNELS = {4: "linux-image-cloud-arm64", 16: "linux-image-arm64-16k"}
LIBRARIES = ("ld-linux*", "libc.so*", "libm.so*", "libdl.so*", "librt.so*", "libpthread.so*", "libgcc_s.so*",
             "libstdc++.so*", "libz.so*", "libresolv.so*", "libBrokenLocale.so*")
INIT = """#!/box/busybox sh
/box/busybox --install -s /box
export PATH=/usr/bin:/box HOME=/tmp
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev; ip link set lo up
cd /out && sh /script >log 2>&1
echo $? >status
tar -cf /dev/vport*p1 .
poweroff -f
"""


def debian(suite, name, *packages):
    folder = SYSROOTS / f"arm-{name}"
    run(ROOT / "scripts/unpack-debian", suite, "arm64", folder, *packages, timeout=1800)
    return folder


def system():
    return debian("trixie", "system", "busybox-static", "libstdc++6", "zlib1g", "musl-dev")


def tools():
    """What the unit tests are linked with, and what they run."""
    return debian("bookworm", "tools", "check", "gcc", "libc6-dev", "lld")


def jdk(major):
    root = debian(SUITES[major], f"jdk-{major}", f"openjdk-{major}-jre-headless")
    return Jdk(major, root / f"usr/lib/jvm/java-{major}-openjdk-arm64")


def jdk_files(each):
    return [each.home, each.home.parents[3] / f"etc/java-{each.major}-openjdk",
            *map(pathlib.Path, each.classpath.split(os.pathsep))]


@dataclasses.dataclass(frozen=True)
class Machine:
    page_kib: int = 4
    signs_pointers: bool = False
    # That lets a signal land on any of them, and makes the machine's clock its own. Without it, it is much faster.
    counts_instructions: bool = True
    root: pathlib.Path | None = None  # a whole Debian system, in place of a few libraries

    def kernel(self):
        return next(debian("trixie", f"kernel-{self.page_kib}", KERNELS[self.page_kib]).glob("boot/vmlinuz-*"))

    def emulator(self):
        is_recent = self.signs_pointers or self.page_kib != 4
        return ["qemu-system-aarch64", "-M", "virt", "-cpu", "max,pauth-impdef=on" if is_recent else "cortex-a72",
                *["-icount", "shift=1,sleep=off"] * self.counts_instructions, "-smp", 2, "-m", "3G"]

    def run(self, script, files, out, timeout=1800):
        """Runs a shell script, which may read the files and folders that are named. What it writes in its working
        directory comes back in `out`. Returns what it printed."""
        with tempfile.TemporaryDirectory() as name:
            folder = pathlib.Path(name)
            _write_archive(folder, self.root, script, files)
            console = run(*self.emulator(), "-nographic", "-nic", "none", "-no-reboot", "-kernel", self.kernel(),
                          "-initrd", "root.cpio", "-append", "console=ttyAMA0 quiet panic=-1",
                          "-device", "virtio-serial-pci", "-chardev", "file,id=out,path=out.tar",
                          "-device", "virtserialport,chardev=out", cwd=folder, input="", timeout=timeout).stdout
            out.mkdir(parents=True, exist_ok=True)
            run("tar", "-xf", folder / "out.tar", "--touch", "-C", out, check=False)
        assert (out / "status").exists(), console[-3000:]
        printed = (out / "log").read_text(errors="replace")
        assert (out / "status").read_text() == "0\n", printed[-3000:]
        return printed


def _write_archive(folder, whole, script, files):
    root, libraries = folder / "root", "usr/lib/aarch64-linux-gnu"
    for name in "box", "proc", "sys", "dev", "tmp", "out", "etc", libraries:
        (root / name).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    (root / "lib").symlink_to("usr/lib")
    (root / "bin").symlink_to("usr/bin")
    (root / "usr/bin").mkdir()
    (root / "usr/bin/sh").symlink_to("/box/busybox")
    shutil.copy(system() / "bin/busybox", root / "box")
    if not whole:
        for path in (path for pattern in LIBRARIES for path in (system() / libraries).glob(pattern)):
            shutil.copy(path, root / libraries, follow_symlinks=False)
        for loader in "ld-linux-aarch64.so.1", "ld-musl-aarch64.so.1":
            shutil.copy(system() / "lib" / loader, root / "usr/lib")
    else:
        (root / "usr/bin/cc").symlink_to("gcc")
    (root / "script").write_text(script)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)

    paths = sorted({pathlib.Path(path) for path in files})
    parents = sorted({str(parent) for path in paths for parent in path.parents} - {"/", "/tmp"})
    # The kernel unpacks one archive after another.
    run("bash", "-eo", "pipefail", "-c", f"""
        for each in root {shlex.quote(str(whole)) if whole else ""}; do
            (cd "$each" && find . -path ./usr/share -prune -o -print | cpio -oH newc --quiet)
        done >root.cpio
        (printf '%s\\n' {shlex.join(parents)}; find {shlex.join(map(str, paths))} ! -name 'classes_*.jsa') |
            cpio -oH newc --quiet >>root.cpio""", cwd=folder)
