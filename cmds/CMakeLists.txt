mixtrace_component(cmds LINKS mixtrace_probes mixtrace_recorder mixtrace_utils mixtrace_views)
target_compile_definitions(mixtrace_cmds PUBLIC MIXTRACE_ARCHITECTURE="${CMAKE_SYSTEM_PROCESSOR}"
                           MIXTRACE_HAS_KERNEL=$<BOOL:${MIXTRACE_HAS_traceevent}>)

add_executable(mixtrace main.cpp)
target_link_libraries(mixtrace PRIVATE mixtrace_cmds)
add_dependencies(mixtrace mcount)
add_custom_command(TARGET mixtrace POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E create_symlink mixtrace
                           $<TARGET_FILE_DIR:mixtrace>/uftrace)

# The manual pages and the completions come from the table of options, so a program must run.
if(NOT CMAKE_CROSSCOMPILING AND NOT MIXTRACE_SANITIZE)
  add_executable(write_manual manual/main.cpp)
  target_link_libraries(write_manual PRIVATE mixtrace_cmds)
  set_target_properties(write_manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  set(share ${PROJECT_BINARY_DIR}/share)
  add_custom_command(OUTPUT ${share}/man/man1/mixtrace.1 COMMAND write_manual ${share}
                     DEPENDS write_manual COMMENT "Writing the manual pages and the completions")
  add_custom_target(manual ALL DEPENDS ${share}/man/man1/mixtrace.1)
endif()
