# For each architecture's planner/ folder: its sources, and those here that all share.
mixtrace_component(planner LINKS mixtrace_protocol mixtrace_symbols mixtrace_utils PkgConfig::capstone)
file(GLOB shared CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
target_sources(mixtrace_planner PRIVATE ${shared})
target_include_directories(mixtrace_planner PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/..)
