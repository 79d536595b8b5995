# Every library is required: no build quietly lacks a feature.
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

mixtrace_require(capstone capstone libcapstone-dev)
mixtrace_require(deflate libdeflate libdeflate-dev)
mixtrace_require(curses ncursesw libncurses-dev)
# Its feature macros would reach all our code, and C++ has them on already.
set_property(TARGET PkgConfig::curses PROPERTY INTERFACE_COMPILE_OPTIONS "")
mixtrace_require(dw libdw libdw-dev)
mixtrace_require(elf libelf libelf-dev)
mixtrace_require(fmt fmt libfmt-dev)
mixtrace_require(otf2 otf2 libopen-trace-format2-dev)
mixtrace_require(luajit luajit libluajit-5.1-dev) # Its headers only, as for python3.
mixtrace_require(python3 python3 libpython3-dev)
mixtrace_require(traceevent libtraceevent libtraceevent-dev)
mixtrace_require(unwind libunwind-generic libunwind-dev)
mixtrace_require(xxhash libxxhash libxxhash-dev)
mixtrace_require(zlib zlib zlib1g-dev)
mixtrace_require(zstd libzstd libzstd-dev)

find_library(IBERTY_LIBRARY iberty)
find_path(IBERTY_INCLUDE_DIR libiberty/demangle.h)
if(NOT IBERTY_LIBRARY OR NOT IBERTY_INCLUDE_DIR)
  mixtrace_missing("The library libiberty" libiberty-dev)
endif()
add_library(iberty INTERFACE)
target_link_libraries(iberty INTERFACE ${IBERTY_LIBRARY})
target_include_directories(iberty SYSTEM INTERFACE ${IBERTY_INCLUDE_DIR})

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp)
if(NOT PROTOZERO_INCLUDE_DIR)
  mixtrace_missing("The library protozero" libprotozero-dev)
endif()
add_library(protozero INTERFACE)
target_include_directories(protozero SYSTEM INTERFACE ${PROTOZERO_INCLUDE_DIR})

if(MIXTRACE_TESTS)
  mixtrace_require(gmock gmock_main libgmock-dev)
endif()
