cmake_minimum_required(VERSION 3.20)
include(cmake/Version.cmake)
project(mixtrace VERSION ${MIXTRACE_RELEASE} LANGUAGES C CXX ASM)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_BINARY_DIR)
  message(FATAL_ERROR "Build outside the source tree: run ./configure, then make.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(MIXTRACE_OPTIMISATION "-O2 -g1" CACHE STRING "The flags of a release build")
set(CMAKE_CXX_FLAGS_RELEASE "${MIXTRACE_OPTIMISATION}")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
# Libraries from a module, Spack or conda are found after installation too.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

option(MIXTRACE_TESTS "Build the unit tests" ON)
option(MIXTRACE_WERROR "Treat warnings as errors" OFF) # A newer compiler must not stop a user.
option(MIXTRACE_ALLOW_MISSING "Go without the features whose libraries are missing" OFF)
option(MIXTRACE_FUZZ "Build for libFuzzer, with clang" OFF)
set(MIXTRACE_SANITIZE "" CACHE STRING "Sanitizers for all code but the injected runtime")

include(cmake/Dependencies.cmake)

# Programs to be traced come first, as they take none of our flags.
add_subdirectory(bench)
add_subdirectory(examples)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(MIXTRACE_WERROR)
  add_compile_options(-Werror)
endif()

include(cmake/Components.cmake)

foreach(folder utils protocol symbols filter libtraceevent trace analysis compat views
               arch/${CMAKE_SYSTEM_PROCESSOR} planner probes libmcount recorder cmds python/rows packaging)
  add_subdirectory(${folder})
endforeach()
