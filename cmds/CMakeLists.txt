mixtrace_component(cmds LINKS mixtrace_recorder mixtrace_utils mixtrace_views)
target_compile_definitions(mixtrace_cmds PUBLIC MIXTRACE_ARCHITECTURE="${CMAKE_SYSTEM_PROCESSOR}")

add_executable(mixtrace main.cpp)
target_link_libraries(mixtrace PRIVATE mixtrace_cmds)
add_custom_command(TARGET mixtrace POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E create_symlink mixtrace
                           $<TARGET_FILE_DIR:mixtrace>/uftrace)
