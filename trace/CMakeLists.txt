mixtrace_component(trace LINKS mixtrace_compat mixtrace_protocol mixtrace_utils
                   PkgConfig::xxhash PkgConfig::zstd)
