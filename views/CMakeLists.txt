mixtrace_component(views LINKS mixtrace_analysis)
target_link_libraries(mixtrace_views PRIVATE PkgConfig::deflate PkgConfig::otf2 protozero)
