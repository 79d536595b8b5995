"""HDF5 1.14 with its MPICH, from conda-forge, and the deferring VOL connector as its plugin."""

import shlex
from dataclasses import dataclass

import pytest

from bench.conda import Unavailable, hdf5_1_14


@dataclass(frozen=True)
class Hdf5:
    flags: str  # For Box.compile.
    launcher: tuple[str, ...]
    deferring: dict[str, str]  # An `env` that makes HDF5 load the connector.


def hdf5_with_event_sets(box):
    """Builds the connector in `box`, so ask once for a module."""
    try:
        prefix = hdf5_1_14()
    except Unavailable as reason:
        pytest.skip(str(reason))
    lib = prefix / "lib"
    flags = shlex.join([f"-I{prefix}/include", f"-L{lib}", f"-Wl,-rpath,{lib}", "-lhdf5", "-lmpi"])
    (box.path / "plugins").mkdir()
    plugin = box.compile(
        "deferring_vol.c", f"-g -shared -fPIC {flags}", name="plugins/libdeferring.so"
    )
    return Hdf5(
        flags,
        ("env", "UCX_TLS=self,sm", f"{prefix}/bin/mpirun", "-iface", "lo"),
        {"HDF5_PLUGIN_PATH": str(plugin.parent), "HDF5_VOL_CONNECTOR": "deferring"},
    )
