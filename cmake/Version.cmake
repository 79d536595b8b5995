# Sets MIXTRACE_VERSION, and MIXTRACE_RELEASE to the numbers at its start.
execute_process(COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/packaging/version
                OUTPUT_VARIABLE MIXTRACE_VERSION OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCH "^[0-9]+(\\.[0-9]+)?(\\.[0-9]+)?" MIXTRACE_RELEASE "${MIXTRACE_VERSION}")

# A new commit or tag changes one of these, and the next build then asks again.
foreach(witness logs/HEAD refs/tags packed-refs)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/.git/${witness})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS .git/${witness})
  endif()
endforeach()
