mixtrace_component(views LINKS mixtrace_analysis mixtrace_compat PkgConfig::curses ${CMAKE_DL_LIBS})
target_link_libraries(mixtrace_views PRIVATE PkgConfig::deflate rapidjson)
mixtrace_stand_in(views otf2 export/otf2_absent.cpp REPLACES export/otf2*.cpp
                  LINKS PkgConfig::otf2)
mixtrace_stand_in(views protozero export/perfetto_absent.cpp
                  REPLACES export/perfetto*.cpp export/packet_stream.cpp LINKS protozero)

# The interpreters are loaded at run time, and not linked.
foreach(language python:python3 lua:luajit)
  string(REPLACE ":" ";" parts ${language})
  list(POP_FRONT parts source library)
  list(TRANSFORM ${library}_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE flags)
  set_source_files_properties(script/${source}.cpp PROPERTIES COMPILE_OPTIONS "${flags}")
endforeach()
include(html/page_text.cmake)
