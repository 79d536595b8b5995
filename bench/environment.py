"""Where the build is, and the environment that tests and benchmarks run programs in."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("MIXTRACE_BUILD", SOURCE / "build")).resolve()
MIXTRACE = BUILD / "bin" / "mixtrace"
WORKLOADS = BUILD / "bench"

# Open MPI stays on this host, starts no daemon, and runs as root and on few cores.
_OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_ess_singleton_isolated": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}
_PERSONAL = ("LESS", "NO_COLOR", "PAGER", "PYTHONHOME", "PYTHONPATH", "TMUX")


def private_environment(scratch: Path) -> dict[str, str]:
    """Ours without personal settings, and with caches and temporary files below `scratch`."""
    temporary = scratch / "tmp"
    temporary.mkdir(exist_ok=True)
    inherited = {name: value for name, value in os.environ.items() if name not in _PERSONAL}
    return {
        **inherited,
        **_OPEN_MPI,
        # An embedded interpreter takes the library of the first python3 on PATH.
        "PATH": f"/usr/bin:/bin:{os.environ.get('PATH', '')}",
        "DEBUGINFOD_URLS": "",
        "LC_ALL": "C.UTF-8",
        "TMPDIR": str(temporary),
        "XDG_CACHE_HOME": str(scratch / "cache"),
    }
