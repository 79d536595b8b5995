mixtrace_component(symbols LINKS mixtrace_utils PkgConfig::dw PkgConfig::elf PkgConfig::zlib iberty)
