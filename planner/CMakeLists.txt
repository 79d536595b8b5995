mixtrace_component(planner LINKS mixtrace_arch mixtrace_filter mixtrace_protocol mixtrace_symbols
                   mixtrace_utils PkgConfig::xxhash mixtrace_recorder mixtrace_probes)
