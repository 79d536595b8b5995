mixtrace_component(planner LINKS mixtrace_protocol mixtrace_symbols mixtrace_utils PkgConfig::capstone)
target_sources(mixtrace_planner PRIVATE ${PROJECT_SOURCE_DIR}/arch/flow_graph.cpp)
