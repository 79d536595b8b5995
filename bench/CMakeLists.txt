# The workloads, built into build/bench as their users would build them.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(CMAKE_C_FLAGS_${build_type} "")
set(CMAKE_CXX_FLAGS_${build_type} "")

add_custom_target(workloads)       # For the tests.
add_custom_target(bench_workloads) # For `make bench`.
add_custom_target(soak_workloads)  # For `make soak`.

# workload(NAME SOURCE FLAG...)
function(workload name source)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_options(${name} PRIVATE ${ARGN})
endfunction()

workload(calls calls/calls.c -O2)
workload(grid-O0 grid/grid.cpp -O0)
workload(dense-O0 dense/dense.cpp -O0)
workload(dense-O2 dense/dense.cpp -O2)
workload(cg cg/cg.cpp -O2)
add_library(bare-timer MODULE EXCLUDE_FROM_ALL timer/bare_timer.c)
set_target_properties(bare-timer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(workloads calls grid-O0)
add_dependencies(bench_workloads calls grid-O0 dense-O0 dense-O2 cg bare-timer)

workload(empty empty/empty.c -O2)
workload(many many/many.cpp -O0)
workload(threads threads/threads.c -O2 -pthread)
workload(bare-clock clock/bare_clock.cpp -O2)
target_link_libraries(bare-clock PRIVATE mixtrace_arch)
add_dependencies(bench_workloads empty many threads bare-clock)

workload(libraries sized/libraries.c -O2)
target_link_libraries(libraries PRIVATE ${CMAKE_DL_LIBS})
workload(idle sized/idle.c -O0 -pthread)
workload(paths sized/paths.c -O0)
workload(steps sized/steps.c -O2)
target_include_directories(steps PRIVATE ${PROJECT_SOURCE_DIR}/include)
add_dependencies(bench_workloads libraries idle paths steps)

workload(synthetic-job job/synthetic_job.cpp -O2)
target_link_libraries(synthetic-job PRIVATE mixtrace_trace)
add_dependencies(workloads synthetic-job)
add_dependencies(bench_workloads synthetic-job)

# mixtrace itself needs none of these, so only the targets that do fail without them.
pkg_check_modules(pic QUIET IMPORTED_TARGET hdf5-openmpi python3-embed)
find_path(PYBIND11_INCLUDE_DIR pybind11/embed.h)
if(NOT pic_FOUND OR NOT PYBIND11_INCLUDE_DIR)
  add_custom_target(pic_is_missing VERBATIM
                    COMMAND ${CMAKE_COMMAND} -E echo "pic needs the packages libhdf5-openmpi-dev,"
                            "pybind11-dev and python3-dev. Run ./configure --install-deps."
                    COMMAND ${CMAKE_COMMAND} -E false)
  add_dependencies(workloads pic_is_missing)
  add_dependencies(bench_workloads pic_is_missing)
  add_dependencies(soak_workloads pic_is_missing)
  return()
endif()

function(pic_variant name)
  # No fused multiply-add, so that every variant prints the same checksum.
  workload(${name} pic/main.cpp ${ARGN} -g -Wall -Wextra -fvisibility=hidden -ffp-contract=off)
  target_compile_definitions(${name} PRIVATE OMPI_SKIP_MPICXX)
  target_include_directories(${name} SYSTEM PRIVATE ${PYBIND11_INCLUDE_DIR})
  target_link_libraries(${name} PRIVATE PkgConfig::pic)
  add_dependencies(workloads ${name})
endfunction()

pic_variant(pic-O0 -O0)
pic_variant(pic-O2 -O2)
pic_variant(pic-pg -O2 -pg)
# Else clang takes the address of std::allocator<char>'s inline members, which no library defines.
pic_variant(pic-finstr -O2 -finstrument-functions$<$<CXX_COMPILER_ID:Clang>:-after-inlining>)
add_dependencies(bench_workloads pic-O0 pic-O2)
configure_file(pic/config.py pic_config.py COPYONLY)

workload(long-job long_job/long_job.cpp -O2 -g -pthread -fvisibility=hidden)
target_compile_definitions(long-job PRIVATE OMPI_SKIP_MPICXX)
target_include_directories(long-job SYSTEM PRIVATE ${PYBIND11_INCLUDE_DIR})
target_include_directories(long-job PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(long-job PRIVATE PkgConfig::pic)
add_dependencies(soak_workloads long-job)

# clang-tidy would check a source once for each of its variants.
set_target_properties(dense-O2 pic-O2 pic-pg pic-finstr PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
