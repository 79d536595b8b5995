mixtrace_component(utils LINKS PkgConfig::fmt Threads::Threads)
set_source_files_properties(version.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_DEFINITIONS MIXTRACE_VERSION="${MIXTRACE_VERSION}")
