"""Adds to an installed tree the libraries that it loads and their licences, and writes the release's two archives.

usage: package-release.py TREE SYSROOT OUTPUT-FOLDER     (run it as `make release`)
The tree is in the folder where it was built.
"""
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|util)\.so")
PACKAGING = Path(__file__).resolve().parent / "packaging"
COMMON_LICENCES = Path("/usr/share/common-licenses")


def tool(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def dynamic_entries(library: Path, tag: str) -> list[str]:
    return re.findall(rf"\({tag}\).*\[(.*)\]", tool("readelf", "-d", library))


class Licences:
    """Says where each file is from, and keeps the terms that came with it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources: list[str] = []
        folder.mkdir(parents=True)

    def add(self, name: str, origin: Path) -> None:
        root = next(each for each in origin.parents if (each / "conda-meta").is_dir() or (each / "packages").is_dir())
        find = self._from_conda_forge if (root / "conda-meta").is_dir() else self._from_debian
        self.sources.append(f"{name}: {find(root, str(origin.relative_to(root)))}")

    def add_installed(self, name: str, origin: Path) -> None:
        package = tool("dpkg-query", "-S", f"*{str(origin).removeprefix('/usr')}").split(":")[0]
        source = tool("dpkg-query", "-Wf", "${source:Package} ${source:Version}", package)
        self.sources.append(f"{name}: {self._keep_copyright(Path('/'), package, source)}")

    def _keep_copyright(self, root: Path, package: str, source: str) -> str:
        text = (root / "usr/share/doc" / package / "copyright").read_text(errors="replace")
        (self.folder / f"{package}.txt").write_text(text)
        # Debian's copyright files refer to these, rather than quote them.
        for name in re.findall(rf"{COMMON_LICENCES}/([\w.-]*\w)", text):
            if (COMMON_LICENCES / name).exists():
                shutil.copy(COMMON_LICENCES / name, self.folder)
        return f"Debian's {source}, see {package}.txt"

    def _from_debian(self, root: Path, path: str) -> str:
        for listing in root.glob("packages/*"):
            source, *paths = listing.read_text().splitlines()
            if f"./{path}" in paths or f"./{path.removeprefix('usr/')}" in paths:
                return self._keep_copyright(root, listing.name, source)
        sys.exit(f"no package in {root} has {path}")

    def _from_conda_forge(self, root: Path, path: str) -> str:
        for record in root.glob("conda-meta/*.json"):
            package = json.loads(record.read_text())
            if path in package["files"]:
                terms = Path(package["extracted_package_dir"], "info/licenses")
                if not terms.is_dir():
                    sys.exit(f"{terms} is gone: remove {root.parent}, and try again")
                shutil.copytree(terms, self.folder / package["name"], dirs_exist_ok=True)
                return f"conda-forge's {package['name']} {package['version']} {package['build']}, " \
                       f"see {package['name']}/"
        sys.exit(f"no package in {root} has {path}")

    def write(self) -> None:
        head = "Each is from this package. Shared libraries are renamed, and changed only in how they find others."
        (self.folder / "SOURCES.txt").write_text("\n".join([head, *sorted(self.sources), ""]))


def private_name(soname: str, mark: str) -> str:
    """The loader goes by name, so a host would otherwise get our copy in place of its own."""
    return soname.replace(".so", f"-{mark}.so", 1)


def bring(origin: Path, folder: Path, mark: str, licences: Licences) -> None:
    """Copies a library under a private name, and those that it needs."""
    copy = folder / private_name(dynamic_entries(origin, "SONAME")[0], mark)
    if not copy.exists():
        shutil.copyfile(origin, copy)
        licences.add(copy.name, origin)
        tool("patchelf", "--set-soname", copy.name, copy)
        bring_needed(copy, [origin.parent], mark, licences)


def bring_needed(library: Path, search: list[Path], mark: str, licences: Licences) -> None:
    for name in dynamic_entries(library, "NEEDED"):
        if name.startswith("ld-linux"):
            # glibc has it loaded already, and musl would look for it.
            tool("patchelf", "--remove-needed", name, library)
        elif name.startswith("libresolv"):
            # musl has none. See platform/os/release/unused.c.
            for symbol in re.findall(r" U ((?:__res|ns)_\w+)", tool("nm", "-D", library)):
                tool("patchelf", "--clear-symbol-version", symbol, library)
            tool("patchelf", "--replace-needed", name, "libc.so.6", library)
        elif not GLIBC.match(name):
            origin = next(each / name for each in search if (each / name).exists())
            bring(origin.resolve(), library.parent, mark, licences)
            tool("patchelf", "--replace-needed", name, private_name(name, mark), library)
    if search:
        tool("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", library)


def archive(folder: Path, output: Path) -> None:
    draft = output.with_name(f".{output.name}")
    tool("tar", "-C", folder.parent, "--owner=0", "--group=0", "--mode=go+rX,go-w", "--sort=name", "-caf", draft,
         folder.name)
    os.replace(draft, output)


def gather_objects(tree: Path, sysroot: Path, arch: str) -> Path:
    """What the LGPL asks for: all that it takes to link again with a changed library."""
    build = tree.parent
    folder = build / f"{tree.name.replace('-linux', '')}-objects"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name in "libagent.a", "libcommand.a", "libmodules.a":
        shutil.copy(build / name, folder)
    for path in (*sysroot.glob("lib/*.a"), PACKAGING.parents[1] / "agent/exports.map"):
        shutil.copy(path, folder)
    shutil.copy(PACKAGING / "relink.mk", folder / "Makefile")
    shutil.copytree(tree / "share/doc/sigwalk/licences", folder / "licences")
    return folder


def main(tree: Path, sysroot: Path, output: Path) -> None:
    arch = tree.name.rpartition("-")[2]
    licences = Licences(tree / "share/doc/sigwalk/licences")
    linked = {path.name: path.resolve() for path in sysroot.glob("lib/*")}

    bring_needed(tree / "lib/libsigwalk.so", [], "sigwalk", licences)
    bring(linked[f"libunwind-{arch}.so"], tree / "lib", "sigwalk", licences)
    bring_needed(tree / "lib/libsigwalk-net.so", [path.parent for path in linked.values()], "sigwalk-net", licences)
    for name in linked:
        if name.endswith(".a"):
            licences.add(name, linked[name])
    licences.add_installed("libc.a", Path(tool(f"{arch}-linux-gnu-gcc", "-print-file-name=libc.a").strip()).resolve())
    licences.add_installed("sigwalk.jar", Path("/usr/share/java/asm.jar"))
    licences.write()
    # Again, with the libraries as they now are.
    tool(sys.executable, PACKAGING.parent / "make-jar.py", "jar", tree / "share/java/sigwalk.jar",
         tree.name.split("-")[1], tree.parent / "java", f"{arch}={tree / 'lib'}")

    archive(tree, output / f"{tree.name}.tar.gz")
    objects = gather_objects(tree, sysroot, arch)
    archive(objects, output / f"{objects.name}.tar.xz")


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
