# What all code shares, but for the injected runtime, which takes no sanitizer and no library.
add_library(mixtrace_common INTERFACE)
target_include_directories(mixtrace_common INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(mixtrace_common INTERFACE MIXTRACE_VERSION="${PROJECT_VERSION}")
if(MIXTRACE_SANITIZE)
  target_compile_options(mixtrace_common INTERFACE
                         -fsanitize=${MIXTRACE_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(mixtrace_common INTERFACE -fsanitize=${MIXTRACE_SANITIZE})
endif()

if(MIXTRACE_TESTS)
  enable_testing()
  add_custom_target(unit_tests)
endif()

# mixtrace_component(NAME [LINKS target...] [TEST_LINKS target...])
# Makes the library mixtrace_NAME from the sources in and below this folder, and the program
# NAME_test from its *_test.cpp files. *_fuzz.cpp files belong to neither.
function(mixtrace_component name)
  cmake_parse_arguments(arg "" "" "LINKS;TEST_LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  set(tests ${sources})
  list(FILTER tests INCLUDE REGEX "_test\\.cpp$")
  list(FILTER sources EXCLUDE REGEX "(_test|_fuzz|/main)\\.cpp$")
  if(sources)
    add_library(mixtrace_${name} STATIC ${sources})
    target_link_libraries(mixtrace_${name} PUBLIC mixtrace_common ${arg_LINKS})
  else()
    add_library(mixtrace_${name} INTERFACE)
    target_link_libraries(mixtrace_${name} INTERFACE mixtrace_common ${arg_LINKS})
  endif()
  if(MIXTRACE_TESTS AND tests)
    add_executable(${name}_test EXCLUDE_FROM_ALL ${tests})
    target_link_libraries(${name}_test PRIVATE mixtrace_${name} ${arg_TEST_LINKS} PkgConfig::gmock)
    target_compile_options(${name}_test PRIVATE -O0) # Tests take longer to optimise than to run.
    target_compile_definitions(${name}_test PRIVATE MIXTRACE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    set_target_properties(${name}_test PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND ${name}_test)
    add_dependencies(unit_tests ${name}_test)
  endif()
endfunction()
