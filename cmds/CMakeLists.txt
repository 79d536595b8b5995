mixtrace_component(cmds LINKS mixtrace_utils)
target_compile_definitions(mixtrace_cmds PUBLIC MIXTRACE_ARCHITECTURE="${CMAKE_SYSTEM_PROCESSOR}")

if(TARGET mixtrace_recorder AND TARGET mixtrace_views)
  target_link_libraries(mixtrace_cmds PUBLIC mixtrace_recorder mixtrace_views)
  add_executable(mixtrace main.cpp)
  target_link_libraries(mixtrace PRIVATE mixtrace_cmds)
  add_custom_command(TARGET mixtrace POST_BUILD
                     COMMAND ${CMAKE_COMMAND} -E create_symlink mixtrace
                             $<TARGET_FILE_DIR:mixtrace>/uftrace)
endif()
