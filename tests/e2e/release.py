"""The tarballs that `make release` has written."""
from harness import BUILD, JDKS, run


def unpack(arch, folder):
    """Returns the top folder."""
    tarball, = (BUILD / "release").glob(f"sigwalk-*-linux-{arch}.tar.gz")
    run("tar", "-xf", tarball, "-C", folder)
    return folder / tarball.name.removesuffix(".tar.gz")


def jni_includes():
    return [f"-I{JDKS[-1].home}/include", f"-I{JDKS[-1].home}/include/linux"]


def cross_compile(source, output, *flags):
    output.parent.mkdir(parents=True, exist_ok=True)
    run("aarch64-linux-gnu-gcc", "-O2", "-D_GNU_SOURCE", "-fPIC", "-pthread", source, *flags, "-o", output)
    return output
