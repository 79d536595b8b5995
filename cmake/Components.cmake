# What all code shares, but for the injected runtime, which takes no sanitizer and no library.
add_library(mixtrace_common INTERFACE)
target_include_directories(mixtrace_common INTERFACE ${PROJECT_SOURCE_DIR})
if(MIXTRACE_SANITIZE)
  target_compile_options(mixtrace_common INTERFACE
                         -fsanitize=${MIXTRACE_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(mixtrace_common INTERFACE -fsanitize=${MIXTRACE_SANITIZE})
endif()

# The unit tests are compiled one by one, and parsing these is most of that. A
# compiler cache saves more, and cannot be used with them.
# With them, GCC 12 gives false warnings from inside std::string.
if(CMAKE_CXX_COMPILER_LAUNCHER OR CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()
function(mixtrace_precompile name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE mixtrace_common)
  target_precompile_headers(${name} PRIVATE <algorithm> <atomic> <chrono> <cmath> <deque>
                            <filesystem> <functional> <map> <memory> <mutex> <optional> <set> <span>
                            <string> <thread> <unordered_map> <unordered_set> <variant> <vector>
                            <fmt/format.h> ${ARGN})
endfunction()
function(mixtrace_reuse_precompiled target headers)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM ${headers})
  endif()
endfunction()

if(MIXTRACE_TESTS)
  enable_testing()
  add_custom_target(unit_tests)
  mixtrace_precompile(test_headers <gmock/gmock.h> <gtest/gtest.h>)
  target_link_libraries(test_headers PRIVATE PkgConfig::gmock)
  target_compile_options(test_headers PRIVATE -O0)
endif()

# Most of a build is the library's headers and templates, once for each file. So each component is
# compiled as one file, and two of its sources cannot have a private name in common. Each probe
# counts as a component. Turn this off to make a small edit quick to build.
option(MIXTRACE_UNITY "Compile each component as one file" ON)
function(mixtrace_compile_together target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MIXTRACE_UNITY} UNITY_BUILD_MODE GROUP)
  # GCC takes the included sources for headers, whose private types would then be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  foreach(source ${ARGN})
    set(group all)
    if(source MATCHES "/probes/([a-z0-9_]+)/[^/]+$")
      set(group ${CMAKE_MATCH_1})
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

add_custom_target(fuzzers)
if(MIXTRACE_FUZZ)
  target_compile_options(mixtrace_common INTERFACE -fsanitize=fuzzer-no-link)
endif()

# Without libFuzzer the source is still compiled with the tests, so that it cannot rot.
function(mixtrace_fuzzer source)
  get_filename_component(name ${source} NAME_WE)
  if(MIXTRACE_FUZZ)
    add_executable(${name} EXCLUDE_FROM_ALL ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    set_target_properties(${name} PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzzers)
    add_dependencies(fuzzers ${name})
  elseif(MIXTRACE_TESTS)
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${source})
    target_compile_options(${name} PRIVATE -O0)
    add_dependencies(unit_tests ${name})
  else()
    return()
  endif()
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

# mixtrace_component(NAME [LINKS target...] [TEST_LINKS target...])
# Makes the library mixtrace_NAME from the sources in and below this folder, and the program
# NAME_test from its *_test.cpp files. Each *_fuzz.cpp file is a program of its own.
function(mixtrace_component name)
  cmake_parse_arguments(arg "" "" "LINKS;TEST_LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  set(tests ${sources})
  set(fuzzers ${sources})
  list(FILTER fuzzers INCLUDE REGEX "_fuzz\\.cpp$")
  list(FILTER tests INCLUDE REGEX "_test\\.cpp$")
  list(FILTER sources EXCLUDE REGEX "(_test|_fuzz|_absent|/main)\\.cpp$")
  list(FILTER sources EXCLUDE REGEX "/probes/[^/]+/runtime/[^/]+$")
  if(sources)
    add_library(mixtrace_${name} STATIC ${sources})
    target_link_libraries(mixtrace_${name} PUBLIC mixtrace_common ${arg_LINKS})
    mixtrace_compile_together(mixtrace_${name} ${sources})
  else()
    add_library(mixtrace_${name} INTERFACE)
    target_link_libraries(mixtrace_${name} INTERFACE mixtrace_common ${arg_LINKS})
  endif()
  foreach(fuzzer ${fuzzers})
    mixtrace_fuzzer(${fuzzer} mixtrace_${name})
  endforeach()
  if(MIXTRACE_TESTS AND tests)
    add_executable(${name}_test EXCLUDE_FROM_ALL ${tests})
    target_link_libraries(${name}_test PRIVATE mixtrace_${name} ${arg_TEST_LINKS} PkgConfig::gmock)
    target_compile_options(${name}_test PRIVATE -O0) # Tests take longer to optimise than to run.
    mixtrace_reuse_precompiled(${name}_test test_headers)
    target_compile_definitions(${name}_test PRIVATE MIXTRACE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    set_target_properties(${name}_test PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND ${name}_test)
    add_dependencies(unit_tests ${name}_test)
  endif()
endfunction()

# mixtrace_stand_in(COMPONENT LIBRARY STAND_IN REPLACES pattern... [LINKS target...])
# Without the optional LIBRARY, the file STAND_IN takes the place of the sources that need it.
function(mixtrace_stand_in component library stand_in)
  cmake_parse_arguments(arg "" "" "REPLACES;LINKS" ${ARGN})
  file(GLOB replaced CONFIGURE_DEPENDS ${arg_REPLACES})
  list(FILTER replaced EXCLUDE REGEX "_absent\\.cpp$")
  if(MIXTRACE_HAS_${library})
    # In an object file of their own, which the linker can leave out.
    set_source_files_properties(${replaced} PROPERTIES UNITY_GROUP ${library})
    target_link_libraries(mixtrace_${component} PRIVATE ${arg_LINKS})
    set_property(GLOBAL APPEND PROPERTY unused_stand_ins ${CMAKE_CURRENT_SOURCE_DIR}/${stand_in})
  else()
    set_source_files_properties(${replaced} PROPERTIES HEADER_FILE_ONLY ON)
    target_sources(mixtrace_${component} PRIVATE ${stand_in})
  endif()
endfunction()
