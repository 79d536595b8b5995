"""Mapped files are I/O and other mappings are heap, whichever way a program makes them."""

import re

import pytest

from test_io import by_function, rows
from test_memory import table
from test_messages import MPICH, OPEN_MPI, launch, open_mpi_5, traced

PIECE = 1 << 16


@pytest.fixture(scope="module")
def app(module_box):
    return module_box.compile("mappings.c", "-O0 -w -ldl")


def heap_below(trace, function):
    found = [sums for path, sums in table(trace, "path").items() if function in path]
    return tuple(sum(sums[key] for sums in found) for key in (0, 1, 3))


@pytest.mark.parametrize("how", ["plain", "raw", "overwritten"])
@pytest.mark.parametrize("tracks", ["io", "mem", "mem,io"])
def test_a_mapping_is_a_file_or_heap(box, app, how, tracks):
    trace = box.transparent(f"-P. --track={tracks}", app, how)
    assert "WARN" not in trace.run.stderr
    if "io" in tracks:
        mapped = {r["file"]: r["mapped_bytes"] for r in rows(trace, "file") if r["mapped_bytes"]}
        assert mapped == {str(box.path / "data"): 5 * PIECE}
        calls = by_function(trace, "posix")
        assert [calls[name] for name in ("mmap", "mremap", "msync")] == [(1, 0, 0)] * 3
        assert calls["pwrite"] == (1, 0, 4)
        assert re.search(r"Mapped.*\n.*\n(.*\n)*.*320\.0 KB", trace.view("report", "--io").stdout)
    if "mem" in tracks:
        assert heap_below(trace, "map_file") == (0, 0, 0)
        assert heap_below(trace, "map_memory") == (2, 6 * PIECE, 5 * PIECE)
        assert heap_below(trace, "move_break") == (1, 3 * PIECE, 2 * PIECE)


def test_a_block_that_jemalloc_resizes_in_place(box):
    source = """
        #include <stddef.h>
        void* mallocx(size_t, int);
        size_t xallocx(void*, size_t, size_t, int);
        int main(void) { return xallocx(mallocx(8 << 20, 0), 4 << 20, 0, 0) != 4 << 20; }"""
    trace = box.transparent("-P. --track=mem", box.compile(source, "-O0 -l:libjemalloc.so.2"))
    assert table(trace)["main"] == (2, 12 << 20, 8 << 20, 4 << 20)


@pytest.mark.parametrize("library", [lambda: MPICH, lambda: OPEN_MPI, open_mpi_5])
def test_mpi_libraries_that_patch_the_c_library_hide_nothing(box, library):
    mpi = library()
    (box.path / "app.c").write_text("""
        #include <mpi.h>
        #include <pthread.h>
        #include <stdlib.h>
        #include <sys/mman.h>
        #include <unistd.h>
        static volatile int stop;
        void* allocate(void* unused) { for (; !stop; usleep(100)) free(malloc(64)); return 0; }
        void* map(void) { return mmap(0, 1 << 24, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
        int main(void) {
          pthread_t thread;
          int level;
          pthread_create(&thread, 0, allocate, 0);
          MPI_Init_thread(0, 0, MPI_THREAD_FUNNELED, &level);
          stop = 1;
          pthread_join(thread, 0);
          munmap(map(), 1 << 24);
          map();
          return MPI_Finalize();
        }""")
    box.run(*mpi.compiler, "app.c", "-pthread", "-o", "app", *["-lmpi"] * (mpi is not MPICH)).ok()
    trace = launch(box, mpi, traced("-P main --track=mem", "./app"))
    assert "WARN" not in trace.run.ok().stderr
    assert table(trace)["map"] == (2, 1 << 25, 1 << 24, 1 << 24)
