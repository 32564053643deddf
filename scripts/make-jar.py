"""Writes sigwalk.jar, or a Maven repository that holds it. `make` runs it.

usage: make-jar.py jar OUTPUT VERSION CLASSES [ARCH=FOLDER]...
       make-jar.py maven REPOSITORY VERSION JAR SOURCES-JAR JAVADOC-JAR
A FOLDER has the libraries for one processor.
"""
import hashlib
import os
import shutil
import sys
import zipfile
from pathlib import Path

POM = Path(__file__).resolve().parent / "packaging/pom.xml.in"
MANIFEST = """Manifest-Version: 1.0
Implementation-Title: sigwalk
Implementation-Version: {version}
Automatic-Module-Name: sigwalk
Premain-Class: sigwalk.Agent
Agent-Class: sigwalk.Agent
Can-Retransform-Classes: true

"""


def add(jar: zipfile.ZipFile, name: str, content: bytes) -> None:
    """With a fixed time, so that the same sources give the same jar."""
    entry = zipfile.ZipInfo(name, (2000, 1, 1, 0, 0, 0))
    entry.external_attr = 0o100644 << 16
    # Inflating these would add to every JVM's start.
    is_read_at_start = name.endswith((".class", "/hooks", "/libsigwalk.so"))
    jar.writestr(entry, content, zipfile.ZIP_STORED if is_read_at_start else zipfile.ZIP_DEFLATED)


def add_tree(jar: zipfile.ZipFile, prefix: str, folder: Path) -> None:
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            add(jar, f"{prefix}{path.relative_to(folder)}", path.read_bytes())


def write_jar(output: str, version: str, classes: str, *natives: str) -> None:
    draft = f"{output}.draft"
    with zipfile.ZipFile(draft, "w") as jar:
        add(jar, "META-INF/MANIFEST.MF", MANIFEST.format(version=version).encode())
        add_tree(jar, "", Path(classes))
        for arch, folder in (native.split("=", 1) for native in natives):
            libraries = sorted(Path(folder).glob("*.so*"))
            for path in libraries:
                add(jar, f"sigwalk/native/linux-{arch}/{path.name}", path.read_bytes())
            add(jar, f"sigwalk/native/linux-{arch}/files", "".join(f"{path.name}\n" for path in libraries).encode())
            # A release has them, for the libraries that it brings.
            add_tree(jar, f"META-INF/licences/{arch}/", Path(folder).parent / "share/doc/sigwalk/licences")
    os.replace(draft, output)


def write_repository(repository: str, version: str, jar: str, sources: str, javadoc: str) -> None:
    folder = Path(repository, "sigwalk/sigwalk", version)
    stem = f"sigwalk-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{stem}.pom").write_text(POM.read_text().replace("@VERSION@", version))
    for ending, origin in (".jar", jar), ("-sources.jar", sources), ("-javadoc.jar", javadoc):
        shutil.copyfile(origin, folder / f"{stem}{ending}")
    for path in *folder.glob("*.jar"), *folder.glob("*.pom"):
        Path(f"{path}.sha1").write_text(hashlib.sha1(path.read_bytes()).hexdigest())


if __name__ == "__main__":
    if sys.argv[1] == "jar":
        write_jar(*sys.argv[2:])
    else:
        write_repository(*sys.argv[2:])
