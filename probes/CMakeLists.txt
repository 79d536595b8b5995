# Each probe's runtime/ belongs to libmcount.
mixtrace_component(probes LINKS mixtrace_planner mixtrace_views)
