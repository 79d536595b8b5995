"""Builds the source tree that holds this file: spack repo add packaging/spack."""

from pathlib import Path

from spack.package import CMakePackage, depends_on, extends, license, requires, version


class Mixtrace(CMakePackage):
    """A function-call tracer for programs that mix C++, Python and MPI."""

    git = Path(__file__).resolve().parents[4].as_uri()

    license("MIT")

    version("main", branch="main", get_full_repo=True)  # The tags give the version.

    requires("platform=linux")
    requires("target=x86_64:", "target=aarch64:", policy="one_of")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.20:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("luajit", type=("build", "run"))
    depends_on("protozero", type="build")
    depends_on("rapidjson", type="build")

    depends_on("capstone@4:")
    depends_on("elfutils")
    depends_on("fmt@9:")
    depends_on("libdeflate")
    depends_on("libiberty+pic")
    depends_on("libtraceevent")
    depends_on("libunwind")
    depends_on("ncurses")
    depends_on("otf2@3:")
    depends_on("xxhash")
    depends_on("zlib-api")
    depends_on("zstd")

    # There is no dependency on MPI: the probes adapt to the library that the program loads.
    extends("python@3.8:")

    def cmake_args(self):
        python = self.spec["python"].version.up_to(2)
        return [
            self.define("MIXTRACE_TESTS", False),
            self.define("MIXTRACE_PYTHON_DIR", f"lib/python{python}/site-packages"),
        ]
