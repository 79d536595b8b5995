"""Dependencies point one way. All folders share one include path, so the compiler cannot tell."""

import graphlib
import re
from collections import defaultdict
from fnmatch import fnmatch
from pathlib import PurePath

import pytest

from bench.environment import SOURCE

# What the injected runtime may include, beyond its own folders. None of it needs a library.
SHARED_WITH_RUNTIME = ["protocol", "include", "trace/mpi", "arch/hook_abi"]
RUNTIME_CORE = ["libmcount", "arch/*/runtime", "arch/*/value_registers.h", *SHARED_WITH_RUNTIME]
BELOW_ANALYSIS = ["trace", "filter", "symbols", "protocol", "utils"]
BELOW_VIEWS = ["compat", "analysis", *BELOW_ANALYSIS]
BELOW_PLANNER = ["arch", "include", *BELOW_ANALYSIS]
BELOW_COMMANDS = ["probes", "recorder", "planner", "views", *BELOW_VIEWS]
# Each file follows the first rule whose folder holds it.
MAY_USE = {
    "arch/*/runtime": RUNTIME_CORE,
    "libmcount": RUNTIME_CORE,
    "python/bridge": RUNTIME_CORE,
    "probes/*/runtime": ["probes/*/runtime", "probes/*/*.h", *RUNTIME_CORE],
    "utils": [],
    "protocol": [],
    "symbols": ["utils"],
    "libtraceevent": ["utils"],
    "filter": ["symbols", "protocol", "utils"],
    "trace/mpi": ["protocol"],
    "trace": ["libtraceevent", "protocol", "utils"],
    "arch": ["symbols", "protocol", "utils"],
    "analysis": BELOW_ANALYSIS,
    "compat": ["analysis", "libtraceevent", *BELOW_ANALYSIS],
    "views/table": ["views/common", *BELOW_VIEWS],
    "views": BELOW_VIEWS,
    "planner": ["compat/read", *BELOW_PLANNER],
    "probes": ["planner", "views/common", "views/table", "analysis", *BELOW_PLANNER],
    "recorder": ["planner", "compat", "libtraceevent", *BELOW_PLANNER],
    "cmds": BELOW_COMMANDS,
    "python/rows": ["cmds", *BELOW_COMMANDS],
}
# ./configure --allow-missing replaces exactly these files.
OPTIONAL_HEADERS = {
    "otf2/": r"views/export/otf2[^/]*",
    "protozero/": r"views/export/(perfetto[^/]*|packet_stream)\.cpp",
    "event-parse.h": r"libtraceevent/page_decoder\.cpp",
    "kbuffer.h": r"libtraceevent/page_decoder\.cpp",
    "libiberty/": r"symbols/iberty\.h",
}
TOP_FOLDERS = sorted({name.split("/")[0] for name in MAY_USE})


def is_in(path, folder):
    return fnmatch(path, folder) or fnmatch(path, f"{folder}/*")


def architectures_of(path):
    own = re.match(r"arch/\w+(?=/)", path)
    return own[0] if own else "arch/*"


def is_test(path):
    return re.search(r"(_test|_fuzz)\.cpp$|/testing/|/test_\w+\.h$", path) is not None


@pytest.fixture(scope="module")
def includes():
    """Pairs of a source file and a header that it names."""
    return [
        (str(path.relative_to(SOURCE)), header)
        for folder in TOP_FOLDERS
        for path in (SOURCE / folder).rglob("*")
        if path.suffix in (".c", ".cpp", ".h", ".S")
        for header in re.findall(r'^#include ["<](.*?)[">]', path.read_text(), re.MULTILINE)
    ]


@pytest.fixture(scope="module")
def own_includes(includes):
    """Those of the product's own headers. Each architecture's folder is on the include path."""
    return [
        (path, str(found.relative_to(SOURCE)))
        for path, header in includes
        if not is_test(path)
        for found in [SOURCE / header, *SOURCE.glob(f"{architectures_of(path)}/{header}")]
        if found.is_file()
    ]


@pytest.mark.parametrize("folder", MAY_USE)
def test_a_folder_includes_only_what_lies_below_it(own_includes, folder):
    ours = [
        (path, header)
        for path, header in own_includes
        if next(name for name in MAY_USE if is_in(path, name)) == folder
    ]
    assert ours
    allowed = [folder, *MAY_USE[folder]]
    assert [pair for pair in ours if not any(is_in(pair[1], name) for name in allowed)] == []


def test_no_folders_include_each_other_however_indirectly(own_includes):
    """A subfolder counts as a folder of its own."""
    uses = defaultdict(set)
    for path, header in own_includes:
        user, used = PurePath(path).parent, PurePath(header).parent
        if user != used:
            uses[str(user)].add(str(used))
    try:
        assert list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        pytest.fail("each is included by the next: " + ", ".join(error.args[1]))


def test_only_arch_asks_which_architecture_it_is_built_for():
    folders = set(TOP_FOLDERS) - {"arch"} | {"include"}
    paths = [path for folder in folders for path in SOURCE.glob(f"{folder}/**/*.[ch]*")]
    assert paths
    macro = re.compile(rb"__(x86_64|amd64|aarch64|arm64)__|__ARM_")
    assert [path for path in paths if macro.search(path.read_bytes())] == []


def test_an_optional_library_is_used_only_where_a_stand_in_exists(includes):
    strays = [
        (path, header)
        for path, header in includes
        for start, users in OPTIONAL_HEADERS.items()
        if header.startswith(start) and not re.fullmatch(users, path)
    ]
    assert strays == []
