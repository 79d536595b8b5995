# libunwind also defines the _Unwind_* functions. Naming libgcc_s first keeps our own exceptions there.
mixtrace_component(recorder LINKS mixtrace_compat mixtrace_filter mixtrace_kernel mixtrace_planner
                   mixtrace_protocol mixtrace_symbols mixtrace_trace mixtrace_utils
                   PkgConfig::xxhash gcc_s PkgConfig::unwind ${CMAKE_DL_LIBS})
