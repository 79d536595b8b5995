"""make install, deb and dist, and the main job from what they give, as an ordinary user."""

import csv
import fcntl
import re
import shutil
from pathlib import Path

import pytest

from bench.environment import BUILD, SOURCE, WORKLOADS
from ordinary_user import OrdinaryUser
from support import QUICK_PIC

needs_a_clone = pytest.mark.skipif(not (SOURCE / ".git").exists(), reason="this is no git clone")
ANNOTATED = """
#include <mixtrace.h>
int main(void) { MIXTRACE_REGION("all of main"); return 0; }
"""
CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(app C)
find_package(mixtrace 0.1 REQUIRED)
add_executable(app app.c)
target_link_libraries(app PRIVATE mixtrace::mixtrace)
"""


def with_the_build(box, *command, **how):
    """One at a time, since CMake keeps its list of installed files in the build directory."""
    with open(BUILD / "install.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return box.run(*command, **how)


def make(box, *words, path=None):
    """Without bringing the build up to date, which other tests are using."""
    command = ["make", "-C", SOURCE, "-o", "all", f"BUILD={BUILD}", f"ORIGIN={box.path}", *words]
    env = {"MAKEFLAGS": "", "HOME": str(box.path), "PATH": f"{path or box.tmp}:/usr/bin:/bin"}
    return with_the_build(box, *command, env=env)


def files_in(root):
    paths = (path for path in root.rglob("*") if path.is_symlink() or not path.is_dir())
    return {str(path.relative_to(root)) for path in paths}


def run_the_main_job(box, user, prefix):
    for name in "pic-O2", "pic_config.py":
        shutil.copy(WORKLOADS / name, box.path)
    mixtrace = prefix / "bin" / "mixtrace"
    record = [mixtrace, "record", "-P.", "-t", "1ms", "./pic-O2", *QUICK_PIC]
    run = user.run("mpirun.openmpi", "-n", "2", *record).ok()
    assert run.stdout.endswith("checksum e5fcf565354b884b\n")
    assert (box.path / "uftrace.data").stat().st_uid == user.uid != 0

    def report(*options):
        text = user.run(mixtrace, "report", "--format=csv", *options).ok().stdout
        return list(csv.DictReader(text.splitlines()))

    ranks = {row["function"]: row for row in report("--ranks")}
    assert ranks["main"]["ranks"] == "2"
    assert "pic::core::Friction::factor" in ranks
    assert [(row["from"], row["count"]) for row in report("--messages")] == [
        ("0", "64"),
        ("1", "64"),
    ]

    (package,) = prefix.glob("lib/python3*/*-packages")
    script = "import mixtrace; print(*(row.name for row in mixtrace.open('uftrace.data').report()))"
    names = user.run("python3", "-c", script, env={"PYTHONPATH": str(package)}).ok().stdout
    assert "pic::Simulator::run" in names.split()


def test_an_installation_can_be_moved_and_then_removed(box):
    make(box, "install", "DESTDIR=stage", "PREFIX=/opt/my tools").ok()
    prefix = (box.path / "stage/opt/my tools").rename(box.path / "moved here")
    assert files_in(prefix) >= {
        "bin/mixtrace",
        "bin/uftrace",
        "include/mixtrace.h",
        "lib/mixtrace/libmcount.so",
        "share/bash-completion/completions/mixtrace",
        "share/doc/mixtrace/docs/tutorial.md",
        "share/man/man1/mixtrace-record.1",
        "share/zsh/site-functions/_mixtrace",
    }
    assert box.run("grep", "-rIl", "-e", "my tools", "-e", BUILD, prefix).stdout == ""
    user = OrdinaryUser(box)
    run_the_main_job(box, user, prefix)
    page = user.run("man", "mixtrace-report", env={"PATH": f"{prefix}/bin:/usr/bin"}).ok().stdout
    assert "--waits" in page

    (prefix / "bin" / "other").touch()
    make(box, "uninstall", "PREFIX=~/moved here").ok()
    assert files_in(prefix) == {"bin/other"}
    assert list(prefix.rglob("*mixtrace*")) == []
    again = make(box, "uninstall", "PREFIX=~/moved here")
    assert again.status != 0 and f"mixtrace is not installed in {prefix};" in again.stderr


def test_cmake_and_pkg_config_find_the_header_after_a_move(box):
    make(box, "install", "prefix=first").ok()
    prefix = (box.path / "first").rename(box.path / "second")
    (box.path / "app.c").write_text(ANNOTATED)
    (box.path / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    box.run("cmake", "-B", "objects", f"-DCMAKE_PREFIX_PATH={prefix}").ok()
    box.run("cmake", "--build", "objects").ok()
    search = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    flags = box.run("pkg-config", "--cflags", "--libs", "mixtrace", env=search).ok().stdout
    for app in "objects/app", box.compile(ANNOTATED, flags):
        box.run(prefix / "bin" / "mixtrace", "record", "-P.", app).ok()
        assert "all of main" in box.mixtrace("report", "--regions").ok().stdout


def test_the_alias_hides_no_other_uftrace_unless_asked(box):
    other, alias = box.path / "other" / "uftrace", box.path / "prefix" / "bin" / "uftrace"
    other.parent.mkdir()
    other.write_text("the real one")
    result = make(box, "install", "PREFIX=prefix", path=other.parent).ok()
    assert "No alias uftrace: there is " in result.stdout and not alias.is_symlink()
    make(box, "install", "PREFIX=prefix", "ALIAS=yes", path=other.parent).ok()
    assert alias.readlink() == Path("mixtrace")

    other.replace(alias)
    make(box, "install", "PREFIX=prefix", "ALIAS=yes").ok()
    make(box, "uninstall", "PREFIX=prefix").ok()
    assert files_in(box.path / "prefix") == {"bin/uftrace"}
    assert alias.read_text() == "the real one"


def test_a_prefix_that_cannot_be_written_is_refused_with_a_remedy(box):
    (box.path / "file").touch()
    result = make(box, "install", "PREFIX=file")
    assert result.status != 0 and "PREFIX=~/.local" in result.stderr


@pytest.mark.skipif(not shutil.which("dpkg"), reason="this is no Debian system")
def test_the_package_runs_the_main_job_and_goes_without_a_trace(box):
    package = with_the_build(box, SOURCE / "packaging" / "deb", BUILD, box.path).ok().stdout.strip()
    # A root of its own, in which dpkg checks the dependencies against what this system has.
    root = box.path / "root"
    (root / "var/lib/dpkg/updates").mkdir(parents=True)
    (root / "var/lib/dpkg/info").mkdir()
    shutil.copy("/var/lib/dpkg/status", root / "var/lib/dpkg")
    shutil.copy("/var/lib/dpkg/info/format", root / "var/lib/dpkg/info")
    user = OrdinaryUser(box)
    dpkg = ["dpkg", f"--root={root}", "--log=dpkg.log", "--no-triggers"]
    dpkg += ["--force-not-root,script-chrootless,bad-path"]
    assert "libdw1" in box.run("dpkg-deb", "--field", package, "Depends").ok().stdout
    user.run(*dpkg, "--install", package).ok()
    assert (root / "usr/bin/uftrace").readlink() == Path("mixtrace")
    assert (root / "usr/lib/python3/dist-packages/mixtrace").is_dir()
    run_the_main_job(box, user, root / "usr")
    user.run(*dpkg, "--purge", "mixtrace").ok()
    assert files_in(root / "usr") == set()


def git(user, directory, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    return user.run("git", "-C", directory, *identity, *words).ok().stdout.strip()


def clone_a_release(box):
    """Leaves ./mixtrace, cloned from the URL of a repository whose last commit is v9.8.7."""
    box.run("git", "clone", "-q", "--bare", "--no-local", "--no-tags", SOURCE, "origin.git").ok()
    user = OrdinaryUser(box)
    git(user, "origin.git", "tag", "v9.8.7")
    git(user, ".", "clone", "-q", f"file://{box.path}/origin.git", "mixtrace")
    return user


def settings_of_the_build():
    """With the same compiler and flags, the compiler cache has all that a clone needs."""
    names = r"CMAKE_BUILD_TYPE|CMAKE_CX*_(?:COMPILER|FLAGS\w*)|MIXTRACE_(?:WERROR|ALLOW_MISSING)"
    cache = (BUILD / "CMakeCache.txt").read_text()
    return [f"-D{line}" for line in re.findall(rf"^(?:{names}):.*", cache, re.MULTILINE)]


@needs_a_clone
def test_a_clone_builds_installs_and_runs_the_main_job(box):
    user = clone_a_release(box)
    clone = box.path / "mixtrace"
    user.run("./configure", "--prefix=~/.local", *settings_of_the_build(), cwd=clone).ok()
    user.run("make", "install", cwd=clone, timeout=3600).ok()
    assert git(user, clone, "status", "--porcelain") == ""
    shutil.rmtree(clone)
    prefix = box.path / ".local"
    assert user.run(prefix / "bin" / "mixtrace", "-V").ok().stdout.startswith("mixtrace v9.8.7 (")
    run_the_main_job(box, user, prefix)
    user.run("python3", "-c", "import mixtrace; mixtrace.open('uftrace.data').report()").ok()


@needs_a_clone
def test_the_version_follows_the_tag_and_survives_in_the_archive(box):
    user = clone_a_release(box)

    def version(tree="mixtrace"):
        return user.run(f"{tree}/packaging/version").ok().stdout.strip()

    def archived_version():
        user.run("make", "-C", "mixtrace", "dist").ok()
        user.run("tar", "-xf", f"mixtrace/build/mixtrace-{version()}.tar.gz").ok()
        assert not (box.path / f"mixtrace-{version()}" / ".git").exists()
        return version(f"mixtrace-{version()}")

    assert version() == archived_version() == "9.8.7"
    git(user, "mixtrace", "commit", "--allow-empty", "-m", "Later")
    commit = git(user, "mixtrace", "rev-parse", "--short", "HEAD")
    assert version() == archived_version() == f"9.8.7+1.g{commit}"
    git(user, "mixtrace", "tag", "--delete", "v9.8.7")
    assert version() == archived_version() == f"0.1.0+g{commit}"
    git(user, "mixtrace", "tag", "v10.0-rc1")
    assert version() == archived_version() == "10.0rc1"
    shutil.rmtree(box.path / "mixtrace" / ".git")
    assert version() == "0.1.0"

    user.run("mixtrace-9.8.7/configure").ok()
    assert "Version: 9.8.7\n" in (box.path / "build/packaging/mixtrace.pc").read_text()


def test_a_build_without_the_optional_libraries_says_what_it_lacks(box):
    minimal = BUILD / "bin" / "mixtrace-minimal"
    app = box.compile("template <class T> void f(T) {} int main() { f(1); }", compiler="g++")
    box.run(minimal, "record", "-P.", app).ok()
    assert "void f<int>(int)" in box.run(minimal, "report", "--demangle=full").ok().stdout
    for options, library in (["--perfetto"], "protozero"), (["--otf2", "out"], "the OTF2"):
        result = box.run(minimal, "dump", *options)
        assert result.status == 1 and f"built without {library}" in result.stderr
