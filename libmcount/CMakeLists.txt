file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.cpp ${PROJECT_SOURCE_DIR}/python/bridge/*.cpp)
file(GLOB probe_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/probes/*/runtime/*.c
     ${PROJECT_SOURCE_DIR}/probes/*/runtime/*.cpp)
add_library(mcount SHARED ${sources} ${probe_sources})
target_include_directories(mcount PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(mcount PRIVATE mixtrace_arch_runtime c)
target_compile_options(mcount PRIVATE $<$<COMPILE_LANGUAGE:CXX>:
  -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-stack-protector -fno-builtin
  -fasynchronous-unwind-tables -fvisibility=hidden -ftls-model=initial-exec -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS>)
target_compile_options(mcount PRIVATE $<$<COMPILE_LANGUAGE:C>:
  -O2 -fno-stack-protector -fasynchronous-unwind-tables>)
# initfirst runs our constructor before all others, and without start files we have no _init that
# would call __gmon_start__.
target_link_options(mcount PRIVATE -nostdlib -Wl,-z,initfirst,-z,now,-z,defs,-z,nodelete)
set_target_properties(mcount PROPERTIES LINKER_LANGUAGE C
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/mixtrace)
# The C linker driver must not be handed the C++ runtime either.
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
