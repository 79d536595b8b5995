add_library(mixtrace_arch_runtime INTERFACE)
target_sources(mixtrace_arch_runtime INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/runtime/hooks.S
                                               ${CMAKE_CURRENT_SOURCE_DIR}/runtime/marks.S
                                               ${CMAKE_CURRENT_SOURCE_DIR}/runtime/system_call.S)
target_include_directories(mixtrace_arch_runtime INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
# The hooks save no vector register, so the runtime may touch none. Outlined atomics need libgcc.
target_compile_options(mixtrace_arch_runtime INTERFACE $<$<COMPILE_LANGUAGE:CXX>:
                       -mgeneral-regs-only -mno-outline-atomics -mbranch-protection=none>)
# Here clang's __builtin_dwarf_cfa() gives the frame pointer, not the caller's stack pointer.
target_compile_definitions(mixtrace_arch_runtime INTERFACE
                           $<$<COMPILE_LANG_AND_ID:CXX,Clang>:__builtin_dwarf_cfa=__builtin_sponentry>)

# So that a trace gives the same report as on x86-64, to the last digit.
target_compile_options(mixtrace_common INTERFACE -fsigned-char -ffp-contract=off)

add_subdirectory(planner)
