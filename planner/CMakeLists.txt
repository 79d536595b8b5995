mixtrace_component(planner LINKS mixtrace_arch mixtrace_filter mixtrace_protocol mixtrace_symbols
                   mixtrace_compat mixtrace_trace mixtrace_utils PkgConfig::xxhash)
