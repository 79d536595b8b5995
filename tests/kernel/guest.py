"""Boots Debian's kernel under qemu, without a network, to run guest.sh and fetch its results.

`python3 -m tests.kernel.guest` records the samples in tests/samples/kernel anew.
"""

import contextlib
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from bench.environment import BUILD, MIXTRACE, SOURCE

# An instance can have function_graph from Linux 6.10 on. Debian 12 has such a kernel as an option.
KERNEL_PACKAGES = ["linux-image-6.12-cloud-amd64", "linux-image-cloud-amd64"]
PAGE_SIZE = 4096
REMEDY = "run ./configure --install-deps=kernel"


def output_of(*command, **how):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **how).stdout


def find_kernel():
    """KERNEL, or else one that is only unpacked: installing it would change how we boot."""
    if os.environ.get("KERNEL"):
        return Path(os.environ["KERNEL"])
    home = BUILD / "tools" / "kernel"
    if not any(home.glob("boot/vmlinuz-*")):
        home.mkdir(parents=True, exist_ok=True)
        depends = output_of("apt-cache", "depends", *KERNEL_PACKAGES, text=True)
        name = re.search(r"Depends: (linux-image-\S+)", depends)[1]
        output_of("apt-get", "download", name, cwd=home)
        (package,) = home.glob("*.deb")
        files = output_of("dpkg-deb", "--fsys-tarfile", package)
        output_of("tar", "x", "./boot", input=files, cwd=home)
        package.unlink()
    return next(home.glob("boot/vmlinuz-*"))


def install(root, program, place):
    """With the libraries that it needs."""
    libraries = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    files = [(Path(path), path) for path in re.findall(r"(/\S+) \(0x", libraries)]
    for source, target in [(program, place), *files]:
        copy = root / target.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)


def make_initramfs(scratch):
    root = scratch / "root"
    for name, flags in ("app", []), ("app-pg", ["-pg"]):
        source = SOURCE / "tests" / "programs" / "kernel_side.c"
        output_of("gcc", "-O0", "-pthread", *flags, source, "-o", scratch / name)
        install(root, scratch / name, f"/{name}")
    install(root, MIXTRACE, "/bin/mixtrace")
    install(root, BUILD / "lib" / "mixtrace" / "libmcount.so", "/lib/mixtrace/libmcount.so")
    for program in "/bin/busybox", "/usr/bin/setpriv", "/usr/bin/uftrace":
        install(root, Path(program), program)
    for runtime in Path("/usr/lib").glob("*/uftrace/libmcount*.so"):
        install(root, runtime, str(runtime))
    install(root, Path(__file__).with_name("guest.sh"), "/init")
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    archive = scratch / "initramfs"
    archive.write_bytes(output_of("cpio", "--quiet", "-oH", "newc", input=names.encode(), cwd=root))
    return archive


def run_guest(scratch):
    """Returns the directory of results."""
    for tool in "qemu-system-x86_64", "busybox", "cpio", "uftrace":
        assert shutil.which(tool), f"{tool} is missing; {REMEDY}"
    console, results = scratch / "console", scratch / "results.tgz"
    command = [
        *("qemu-system-x86_64", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"),
        *("-accel", "tcg", "-smp", "1", "-m", "1024"),
        *("-serial", f"file:{console}", "-serial", f"file:{results}"),
        *("-kernel", find_kernel(), "-initrd", make_initramfs(scratch)),
        *("-append", "console=ttyS0 quiet panic=-1 mitigations=off"),
    ]
    with contextlib.suppress(subprocess.TimeoutExpired):  # The console says where it hung.
        output_of(*command, timeout=1200)
    assert results.stat().st_size > 0, console.read_text(errors="replace")
    with tarfile.open(results) as archive:
        archive.extractall(scratch / "results")
    return scratch / "results"


def keep_named_symbols(trace):
    """The whole of kallsyms is megabytes."""
    shown = output_of(MIXTRACE, "report", "--kernel-full", "-f", "none", "-d", trace, text=True)
    names, symbols = set(shown.split()), trace / "kallsyms"
    lines = symbols.read_text().splitlines(keepends=True)
    symbols.write_text("".join(line for line in lines if line.split()[2] in names))


def drop_early_pages(trace):
    """Most are of uftrace's own start. A page begins with its time, as a thread's file does."""
    start = next(trace.glob("[0-9]*.dat")).read_bytes()[:8]
    for file in trace.glob("kernel-cpu*.dat"):
        data = file.read_bytes()
        pages = [data[offset : offset + PAGE_SIZE] for offset in range(0, len(data), PAGE_SIZE)]
        early = sum(page[7::-1] < start[::-1] for page in pages)
        file.write_bytes(b"".join(pages[max(early - 1, 0) :]))


def save_samples(results):
    samples = SOURCE / "tests" / "samples" / "kernel"
    shutil.rmtree(samples, ignore_errors=True)
    for name in "mixtrace", "uftrace":
        shutil.copytree(results / name, samples / name, ignore=shutil.ignore_patterns("l*.so*.sym"))
    drop_early_pages(samples / "uftrace")
    keep_named_symbols(samples / "uftrace")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        save_samples(run_guest(Path(directory)))
