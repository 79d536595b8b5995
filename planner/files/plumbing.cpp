#include "planner/files/plumbing.h"

#include <algorithm>
#include <initializer_list>

#include "symbols/demangle.h"
#include "utils/files.h"

namespace mixtrace::planner {
namespace {

using Names = std::initializer_list<std::string_view>;

bool has_prefix(std::string_view name, Names prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

// Only known names: a program's own `grid_malloc` may well be what its author wants to see.
bool is_known_wrapper(std::string_view name) {
  const Names names = {
      "xmalloc",          "xcalloc",          "xrealloc",         "xstrdup",
      "xnmalloc",         "xzalloc",          "g_malloc",         "g_malloc0",
      "g_realloc",        "g_strdup",         "opal_malloc",      "opal_calloc",
      "opal_realloc",     "MPL_malloc",       "MPL_calloc",       "MPL_realloc",
      "fftw_malloc",      "PetscMallocA",     "PetscMallocAlign", "CRYPTO_malloc",
      "CRYPTO_zalloc",    "CRYPTO_realloc",   "intercept_mmap",   "_intercept_mmap",
      "intercept_mremap", "_intercept_mremap"};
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

bool has_part(std::string_view path, Names parts) {
  return std::ranges::any_of(parts,
                             [&](std::string_view part) { return path.find(part) != path.npos; });
}

// With the plug-ins and transports that they load.
bool is_mpi_library(std::string_view name) {
  return has_prefix(name, {"libmpi.",       "libmpi_",
                           "libmpich",      "libmpifort.",
                           "libmpicxx.",    "libopen-pal.",
                           "libopen-rte.",  "libmca_",
                           "mca_",          "libpmix.",
                           "libpmi.",       "libpmi2.",
                           "libevent_core", "libevent_pthreads",
                           "libhwloc.",     "hwloc_",
                           "libucp.",       "libucs.",
                           "libuct",        "libfabric.",
                           "libpsm2.",      "libpsm_infinipath.",
                           "libibverbs."});
}

bool is_standard_header(std::string_view path) {
  const Names c_headers = {"ctype.h",  "math.h",   "pthread.h", "stdio.h",
                           "stdlib.h", "string.h", "wchar.h"};
  if (!has_part(path, {"/include/", "/rustc/"})) return false;
  return has_part(path, {"/include/c++/", "/lib/gcc", "/lib64/gcc", "/lib/clang/", "/lib64/clang/",
                         "/rustc/"}) ||
         (has_part(path, {"/usr/include/"}) &&
          (has_part(path, {"/bits/"}) || std::ranges::count(c_headers, file_name(path)) != 0));
}

}  // namespace

bool is_system_library(std::string_view soname) {
  return has_prefix(soname, {"libc.so", "libdl.so", "libpthread.so", "librt.so", "ld-"});
}

bool is_allocator_library(std::string_view soname) {
  return has_prefix(soname, {"libjemalloc", "libtcmalloc", "libmimalloc", "libtbbmalloc",
                             "libasan.", "liblsan.", "libtsan."});
}

bool is_plumbing_library(std::string_view soname) {
  return is_allocator_library(soname) || is_system_library(soname) ||
         has_prefix(soname, {"libm.so", "libgcc_s.", "libstdc++.", "libc++.", "libc++abi.",
                             "libgfortran.", "libunwind", "libffi.", "libucm."});
}

bool is_runtime_library(std::string_view soname, std::string_view path) {
  const std::string_view name = soname.empty() ? file_name(path) : soname;
  // Python's wheels bring their own copies, named as in libgomp-a34b3233.so.1.
  return is_plumbing_library(name) || is_mpi_library(name) || has_part(path, {"/lib-dynload/"}) ||
         has_prefix(name, {"libmvec.", "libatomic.", "libquadmath", "libgfortran-", "libflang",
                           "libifcore", "libgomp.", "libgomp-", "libomp.", "libomp-", "libiomp5"});
}

bool is_python_package(std::string_view path) {
  return has_part(path, {"/site-packages/", "/dist-packages/", "/lib-dynload/"});
}

bool is_language_wrapper(std::string_view path) {
  const std::string_view name = file_name(path);
  return has_prefix(name, {"libmpi_mpifh.", "libmpi_usempi", "libmpi_cxx.", "libmpifort.",
                           "libmpicxx.", "libmpichfort.", "libmpichcxx."}) ||
         (name.starts_with("libhdf5") && name.find("_fortran.") != name.npos) ||
         (name.starts_with("MPI.") && path.find("/mpi4py/") != path.npos);
}

bool is_plumbing_function(std::string_view name) {
  return has_prefix(name, {"std::", "__gnu_cxx::", "__cxa_", "__cxxabiv1::", "_gfortran_"}) ||
         name == "mixtrace_send_" || is_allocator_method(name) || is_known_wrapper(name);
}

bool is_interpreter_function(std::string_view symbol) { return has_prefix(symbol, {"Py", "_Py"}); }

bool is_standard_library(const symbols::InlinedFunction& function) {
  // The file tells more: a program may specialise std::hash, and memcpy has no namespace.
  if (function.definition) return is_standard_header(function.definition->file);
  return has_prefix(symbols::demangle(function.symbol, symbols::DemangleStyle::kSimple),
                    {"std::", "__gnu_cxx::"});
}

}  // namespace mixtrace::planner
