"""Dependencies point one way. All folders share one include path, so the compiler cannot tell."""

import re

import pytest

from bench.environment import SOURCE

RUNTIME = ["libmcount", "python/bridge", "arch/*/runtime"]
IN_RUNTIME = [*RUNTIME, "arch/hook_*", "protocol", "include"]
BELOW_ANALYSIS = ["trace", "filter", "symbols", "protocol", "utils"]
BELOW_COMMANDS = ["recorder", "views", "analysis", *BELOW_ANALYSIS]
MAY_USE = {
    "utils": [],
    "protocol": [],
    "symbols": ["utils"],
    "libtraceevent": ["utils"],
    "filter": ["symbols", "protocol", "utils"],
    "trace": ["libtraceevent", "protocol", "utils"],
    "analysis": BELOW_ANALYSIS,
    "views": ["analysis", *BELOW_ANALYSIS],
    "arch/*/planner": ["arch", "symbols", "protocol", "utils"],
    "recorder": ["arch", "libtraceevent", "include", *BELOW_ANALYSIS],
    "cmds": BELOW_COMMANDS,
    "python/rows": ["cmds", *BELOW_COMMANDS],
    **dict.fromkeys(RUNTIME, IN_RUNTIME),
}
# ./configure --allow-missing replaces exactly these files.
OPTIONAL_HEADERS = {
    "otf2/": r"views/viewers/otf2[^/]*",
    "protozero/": r"views/viewers/(perfetto[^/]*|packet_stream)\.cpp",
    "event-parse.h": r"libtraceevent/page_decoder\.cpp",
    "kbuffer.h": r"libtraceevent/page_decoder\.cpp",
    "libiberty/": r"symbols/iberty\.h",
}


def includes(folder):
    """Pairs of a source file and a header that it names."""
    paths = [path for path in SOURCE.glob(f"{folder}/**/*") if path.suffix in (".cpp", ".h", ".S")]
    assert paths
    for path in paths:
        for header in re.findall(r'^#include ["<](.*?)[">]', path.read_text(), re.MULTILINE):
            yield str(path.relative_to(SOURCE)), header


@pytest.mark.parametrize("folder", MAY_USE)
def test_a_folder_includes_only_what_lies_below_it(folder):
    allowed = "|".join(name.replace("*", "[^/]+") for name in [folder, *MAY_USE[folder]])
    strays = [
        (path, header)
        for path, header in includes(folder)
        if (SOURCE / header).is_file() and not re.match(f"({allowed})(/|$)", header)
    ]
    assert strays == []


def test_only_arch_asks_which_architecture_it_is_built_for():
    folders = {name.split("/")[0] for name in MAY_USE} - {"arch"} | {"include"}
    paths = [path for folder in folders for path in SOURCE.glob(f"{folder}/**/*.[ch]*")]
    assert paths
    macro = re.compile(rb"__(x86_64|amd64|aarch64|arm64)__|__ARM_")
    assert [path for path in paths if macro.search(path.read_bytes())] == []


def test_an_optional_library_is_used_only_where_a_stand_in_exists():
    strays = [
        (path, header)
        for folder in MAY_USE
        for path, header in includes(folder)
        for start, users in OPTIONAL_HEADERS.items()
        if header.startswith(start) and not re.fullmatch(users, path)
    ]
    assert strays == []
