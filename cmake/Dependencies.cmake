# No build quietly lacks a feature: a missing library is an error, or with --allow-missing a warning.
function(mixtrace_missing what package)
  message(FATAL_ERROR "${what} is missing. Install the package ${package}, "
                      "or run ./configure --install-deps.")
endfunction()

find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
  mixtrace_missing("The program pkg-config" pkgconf)
endif()

# Defines the target PkgConfig::<name>.
function(mixtrace_require name module package)
  pkg_check_modules(${name} QUIET IMPORTED_TARGET GLOBAL ${module})
  if(NOT ${name}_FOUND)
    mixtrace_missing("The library ${module}" ${package})
  endif()
endfunction()

# mixtrace_optional(NAME FOUND WHAT PACKAGE LOSS)
# Sets MIXTRACE_HAS_<NAME>, for mixtrace_stand_in.
function(mixtrace_optional name found what package loss)
  set(MIXTRACE_HAS_${name} "${found}" PARENT_SCOPE)
  if(found)
    return()
  elseif(NOT MIXTRACE_ALLOW_MISSING)
    message(FATAL_ERROR "${what} is missing. Install the package ${package}, or run ./configure "
                        "--install-deps. With --allow-missing, the build goes without ${loss}.")
  endif()
  message(WARNING "${what} is missing, so this build goes without ${loss}.")
endfunction()

mixtrace_require(capstone capstone libcapstone-dev)
mixtrace_require(deflate libdeflate libdeflate-dev)
mixtrace_require(curses ncursesw libncurses-dev)
# Its feature macros would reach all our code, and C++ has them on already.
set_property(TARGET PkgConfig::curses PROPERTY INTERFACE_COMPILE_OPTIONS "")
mixtrace_require(dw libdw libdw-dev)
mixtrace_require(elf libelf libelf-dev)
mixtrace_require(fmt fmt libfmt-dev)
if(fmt_VERSION VERSION_GREATER_EQUAL 11) # It moved fmt::format and fmt::join to larger headers.
  set_property(TARGET PkgConfig::fmt APPEND PROPERTY INTERFACE_COMPILE_OPTIONS
               "SHELL:-include fmt/ranges.h")
endif()
mixtrace_require(luajit luajit libluajit-5.1-dev) # Its headers only, as for python3.
mixtrace_require(python3 python3 libpython3-dev)
mixtrace_require(unwind libunwind-generic libunwind-dev)
mixtrace_require(xxhash libxxhash libxxhash-dev)
mixtrace_require(zlib zlib zlib1g-dev)
mixtrace_require(zstd libzstd libzstd-dev)

pkg_check_modules(otf2 QUIET IMPORTED_TARGET GLOBAL otf2)
mixtrace_optional(otf2 "${otf2_FOUND}" "The library otf2" libopen-trace-format2-dev "dump --otf2")

pkg_check_modules(traceevent QUIET IMPORTED_TARGET GLOBAL libtraceevent)
mixtrace_optional(traceevent "${traceevent_FOUND}" "The library libtraceevent" libtraceevent-dev
                  "kernel functions and tracepoints")

# A compiler with a C library of its own, such as conda's, cannot take the system's headers.
if(NOT ${CMAKE_SYSROOT}/usr/include IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
  list(APPEND CMAKE_IGNORE_PATH /usr/include)
endif()

# Some builds of GCC keep a copy among their own libraries.
find_library(IBERTY_LIBRARY iberty HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
if(NOT IBERTY_LIBRARY)
  mixtrace_missing("The library libiberty" libiberty-dev)
endif()
add_library(iberty INTERFACE)
target_link_libraries(iberty INTERFACE ${IBERTY_LIBRARY})
find_path(IBERTY_INCLUDE_DIR libiberty/demangle.h)
mixtrace_optional(demangle_tree "${IBERTY_INCLUDE_DIR}" "The header libiberty/demangle.h"
                  libiberty-dev "--demangle=full for symbols over 1 kB")
if(IBERTY_INCLUDE_DIR)
  target_include_directories(iberty SYSTEM INTERFACE ${IBERTY_INCLUDE_DIR})
endif()

find_path(RAPIDJSON_INCLUDE_DIR rapidjson/writer.h)
add_library(rapidjson INTERFACE)
if(RAPIDJSON_INCLUDE_DIR)
  target_include_directories(rapidjson SYSTEM INTERFACE ${RAPIDJSON_INCLUDE_DIR})
else()
  mixtrace_missing("The library RapidJSON" rapidjson-dev)
endif()

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp)
mixtrace_optional(protozero "${PROTOZERO_INCLUDE_DIR}" "The library protozero" libprotozero-dev
                  "dump --perfetto")
add_library(protozero INTERFACE)
if(PROTOZERO_INCLUDE_DIR)
  target_include_directories(protozero SYSTEM INTERFACE ${PROTOZERO_INCLUDE_DIR})
endif()

if(MIXTRACE_TESTS)
  mixtrace_require(gmock gmock_main libgmock-dev)
endif()
