mixtrace_component(trace LINKS mixtrace_kernel mixtrace_protocol mixtrace_utils
                   PkgConfig::xxhash PkgConfig::zstd)
