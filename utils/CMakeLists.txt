mixtrace_component(utils LINKS PkgConfig::fmt Threads::Threads)
