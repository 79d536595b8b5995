mixtrace_component(kernel LINKS mixtrace_utils PkgConfig::traceevent)
