mixtrace_component(symbols LINKS mixtrace_utils PkgConfig::dw PkgConfig::elf PkgConfig::zlib iberty)
mixtrace_stand_in(symbols demangle_tree demangle_full_absent.cpp REPLACES demangle_full.cpp)
