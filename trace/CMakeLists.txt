mixtrace_component(trace LINKS mixtrace_utils PkgConfig::xxhash PkgConfig::zstd)
