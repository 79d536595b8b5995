"""configure, run outside the source tree."""

from bench.environment import SOURCE

CONFIGURE = SOURCE / "configure"


def test_it_prepares_a_build_that_make_can_drive(box):
    box.run(CONFIGURE, "--prefix", "/opt/my tools").ok()
    cache = (box.path / "build" / "CMakeCache.txt").read_text()
    assert "CMAKE_INSTALL_PREFIX:PATH=/opt/my tools\n" in cache
    assert f'--build "{box.path}/build"' in box.run("make", "-n", env={"MAKEFLAGS": ""}).ok().stdout


def test_a_missing_library_stops_it_with_the_name_of_the_package(box):
    result = box.run(CONFIGURE, f"PKG_CONFIG_LIBDIR={box.path}", "PKG_CONFIG_PATH=")
    assert result.status != 0 and "libcapstone-dev" in result.stderr


def test_it_overwrites_no_foreign_makefile(box):
    (box.path / "Makefile").write_text("mine:\n")
    assert box.run(CONFIGURE).status == 1
    assert (box.path / "Makefile").read_text() == "mine:\n"


def test_mistakes_are_named(box):
    for mistake, named in [
        ("--instal-deps", "--instal-deps"),
        ("--install-deps=most", "'most'"),
        ("--host=sparc64-linux-gnu", "--host=aarch64-linux-gnu"),
        ("--sysroot=/", "add --host"),
    ]:
        result = box.run(CONFIGURE, mistake)
        assert result.status == 1 and named in result.stderr
