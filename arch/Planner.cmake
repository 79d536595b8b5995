# For each architecture's planner/ folder. The library has four layers, each using those above it:
#   arch/decoding/   what all decoders share
#   arch/*/decoder/  instructions; the include path makes "decoder/decoder.h" this architecture's
#   arch/            the analysis of functions, and the interfaces that planner/ calls
#   arch/*/planner/  this architecture's half of those interfaces
mixtrace_component(arch LINKS mixtrace_protocol mixtrace_symbols mixtrace_utils PkgConfig::capstone)
file(GLOB shared CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp
     ${CMAKE_CURRENT_LIST_DIR}/decoding/*.cpp ${PROJECT_SOURCE_DIR}/arch/${CMAKE_SYSTEM_PROCESSOR}/decoder/*.cpp)
file(GLOB shared_tests CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*_test.cpp)
list(REMOVE_ITEM shared ${shared_tests})
target_sources(mixtrace_arch PRIVATE ${shared})
mixtrace_compile_together(mixtrace_arch ${shared})
if(TARGET arch_test)
  target_sources(arch_test PRIVATE ${shared_tests})
endif()
target_include_directories(mixtrace_arch PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/..)
