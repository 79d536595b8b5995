add_library(mixtrace_arch_runtime INTERFACE)
target_sources(mixtrace_arch_runtime INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/runtime/hooks.S
                                               ${CMAKE_CURRENT_SOURCE_DIR}/runtime/marks.S)
target_include_directories(mixtrace_arch_runtime INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
# The hooks save no vector register, so the runtime may touch none.
target_compile_options(mixtrace_arch_runtime INTERFACE
                       $<$<COMPILE_LANGUAGE:CXX>:-mgeneral-regs-only> -fcf-protection=none)

# clang cannot parse the C++ library's headers without long double, which the runtime never uses.
target_compile_options(mixtrace_arch_runtime INTERFACE $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-mx87>)

add_subdirectory(planner)
