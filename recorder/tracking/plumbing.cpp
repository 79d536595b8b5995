#include "recorder/tracking/plumbing.h"

#include <algorithm>
#include <initializer_list>

#include "utils/files.h"

namespace mixtrace::recorder {
namespace {

using Names = std::initializer_list<std::string_view>;

bool has_prefix(std::string_view name, Names prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

// Only known names: a program's own `grid_malloc` may well be what its author wants to see.
bool is_known_wrapper(std::string_view name) {
  const Names names = {"xmalloc",       "xcalloc",       "xrealloc",         "xstrdup",
                       "xnmalloc",      "xzalloc",       "g_malloc",         "g_malloc0",
                       "g_realloc",     "g_strdup",      "opal_malloc",      "opal_calloc",
                       "opal_realloc",  "MPL_malloc",    "MPL_calloc",       "MPL_realloc",
                       "fftw_malloc",   "PetscMallocA",  "PetscMallocAlign", "CRYPTO_malloc",
                       "CRYPTO_zalloc", "CRYPTO_realloc"};
  return std::ranges::count(names, name) != 0 ||
         has_prefix(name, {"H5MM_", "H5FL_", "PyMem_", "PyDataMem_", "__rust_alloc",
                           "__rust_realloc", "__rdl_", "alloc::", "Eigen::internal::aligned_",
                           "Eigen::internal::conditional_aligned_",
                           "Eigen::internal::handmade_aligned_", "Eigen::DenseStorage::"});
}

// As the standard's requirements on allocators and memory resources name them.
bool is_allocator_method(std::string_view name) {
  const std::size_t scope = name.rfind("::");
  const std::string_view last = scope == name.npos ? name : name.substr(scope + 2);
  return last.starts_with("operator new") ||
         (scope != name.npos &&
          (last == "allocate" || last == "do_allocate" || last == "allocate_at_least") &&
          (name.find("lloc") < scope || name.find("esource") < scope));
}

}  // namespace

bool is_allocator_library(std::string_view soname) {
  return has_prefix(soname, {"libjemalloc", "libtcmalloc", "libmimalloc", "libtbbmalloc",
                             "libasan.", "liblsan.", "libtsan."});
}

bool is_plumbing_library(std::string_view soname) {
  return is_allocator_library(soname) ||
         has_prefix(soname, {"libc.so", "libm.so", "libdl.so", "libpthread.so", "ld-", "libgcc_s.",
                             "libstdc++.", "libc++.", "libc++abi.", "libgfortran.", "libunwind",
                             "libffi."});
}

bool is_python_package(std::string_view path) {
  return std::ranges::any_of(Names{"/site-packages/", "/dist-packages/", "/lib-dynload/"},
                             [&](std::string_view part) { return path.find(part) != path.npos; });
}

bool is_language_binding(std::string_view path) {
  const std::string_view name = file_name(path);
  return has_prefix(name, {"libmpi_mpifh.", "libmpi_usempi", "libmpi_cxx.", "libmpifort.",
                           "libmpicxx.", "libmpichfort.", "libmpichcxx."}) ||
         (name.starts_with("libhdf5") && name.find("_fortran.") != name.npos) ||
         (name.starts_with("MPI.") && path.find("/mpi4py/") != path.npos);
}

bool is_plumbing_function(std::string_view name) {
  return has_prefix(name, {"std::", "__gnu_cxx::", "__cxa_", "__cxxabiv1::", "_gfortran_"}) ||
         is_allocator_method(name) || is_known_wrapper(name);
}

}  // namespace mixtrace::recorder
