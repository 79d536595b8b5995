# What `make install` installs. No file names the prefix, so the tree can be moved afterwards. The
# program looks for its runtime in ../lib/mixtrace, whatever the system calls its library folder.
install(TARGETS mixtrace RUNTIME DESTINATION bin)
install(TARGETS mcount mixtrace-rows DESTINATION lib/mixtrace)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION include)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/mixtrace)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
              ${PROJECT_SOURCE_DIR}/LICENSE
        DESTINATION share/doc/mixtrace)
install(FILES ${PROJECT_SOURCE_DIR}/views/html/page/vendor/LICENSE DESTINATION share/doc/mixtrace
        RENAME LICENSE.d3)
if(TARGET manual)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ DESTINATION share)
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(mixtrace-config-version.cmake COMPATIBILITY AnyNewerVersion
                                 ARCH_INDEPENDENT)
add_library(annotations INTERFACE)
set_target_properties(annotations PROPERTIES EXPORT_NAME mixtrace)
install(TARGETS annotations EXPORT mixtrace-config INCLUDES DESTINATION include)
install(EXPORT mixtrace-config NAMESPACE mixtrace:: DESTINATION lib/cmake/mixtrace)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mixtrace-config-version.cmake
        DESTINATION lib/cmake/mixtrace)

configure_file(mixtrace.pc.in mixtrace.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mixtrace.pc DESTINATION lib/pkgconfig)

set(MIXTRACE_PYTHON_DIR "" CACHE STRING
    "The folder for the Python package, below the prefix; by default where python3 looks")
install(CODE "set(python_dir [[${MIXTRACE_PYTHON_DIR}]])")
install(SCRIPT finish_install.cmake)

# The program as --allow-missing makes it at worst, for the tests. The linker takes the stand-ins,
# and so has no need of what they replace.
get_property(stand_ins GLOBAL PROPERTY unused_stand_ins)
if(MIXTRACE_TESTS AND NOT MIXTRACE_SANITIZE)
  add_executable(mixtrace-minimal EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/cmds/main.cpp ${stand_ins})
  target_link_libraries(mixtrace-minimal PRIVATE mixtrace_cmds)
  add_dependencies(unit_tests mixtrace-minimal)
endif()
