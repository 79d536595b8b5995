# The package reads traces through this program. As a library, it would have to share the C++
# runtime of whichever Python imports it.
add_executable(mixtrace-rows main.cpp)
target_link_libraries(mixtrace-rows PRIVATE mixtrace_cmds)
set_target_properties(mixtrace-rows PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/mixtrace)
