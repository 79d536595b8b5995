"""--track=io, however a program opens, fills and closes HDF5's objects."""

import pytest

from hdf5 import hdf5_with_event_sets
from test_io import by_dataset, by_function, rows

CHUNK = 200_000


@pytest.fixture(scope="module", params=["1.10", "1.14"])
def app(request, module_box):
    if request.param == "1.14":
        flags = hdf5_with_event_sets(module_box).flags
    else:
        pkg_config = ["pkg-config", "--cflags", "--libs", "hdf5-openmpi", "ompi-c"]
        flags = module_box.run(*pkg_config).ok().stdout
    return module_box.compile("hdf5_objects.c", flags, name=f"app{request.param}")


def written_below(trace, call):
    return sum(row["written_bytes"] for row in rows(trace, "path") if f"{call} > " in row["path"])


def test_only_the_last_reference_to_an_object_closes_it(box, app):
    trace = box.transparent("--track=io", app, "references")
    assert trace.run.stdout == "1 0 -1 0\n"
    (row,) = [row for row in rows(trace) if row["name"] == "H5Idec_ref"]
    assert (row["calls"], row["failed"]) == (3, 1)  # The dataset, once too often, and the file.
    assert "H5close" not in by_function(trace, "hdf5")
    (row,) = rows(trace, "dataset")
    assert (row["dataset"], row["posix_bytes"]) == ("/shared", CHUNK)


def test_what_is_left_open_is_closed_in_the_hdf5_layer(box, app):
    trace = box.transparent("--track=io", app, "left-open")
    assert written_below(trace, "H5close") >= CHUNK


def test_variable_length_data_counts_in_place_of_its_descriptors(box, app):
    trace = box.transparent("--track=io", app, "variable")
    assert by_dataset(trace) == {
        "/strings": (7, 10_010),
        "/strings@note": (0, 10_000),
        "/ragged": (0, 4020),
        "/nested": (0, 4020),
        "/records": (0, 2 * 16 + 10),
        "/codes": (2 * 16, 2 * 32),
    }
    assert "not counted" not in trace.view("report", "--io").stderr


def test_objects_opened_by_index_have_names_and_raw_chunks_sizes(box, app):
    trace = box.transparent("--track=io", app, "indexed")
    assert by_dataset(trace) == {"/field": (CHUNK, CHUNK), "/field@unit": (8, 8)}


def test_h5py(box):
    if box.run("/usr/bin/python3", "-c", "import h5py").status != 0:
        pytest.skip("h5py is missing")
    (box.path / "job.py").write_text(
        "import h5py, numpy\n"
        "with h5py.File('out.h5', 'w') as file:\n"
        "    file.create_dataset('field', data=numpy.arange(25_000), chunks=(25_000,))\n"
        "    file.create_dataset('names', data=['x' * 1000] * 30, dtype=h5py.string_dtype())\n"
    )
    trace = box.transparent("--track=io -t 1s", "/usr/bin/python3", "job.py")
    assert by_dataset(trace) == {"/field": (0, CHUNK), "/names": (0, 30_000)}
    assert written_below(trace, "H5Idec_ref") >= CHUNK
