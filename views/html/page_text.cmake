# Makes the definitions for page_text.h. Each @NAME@ in page.html stands for the file of that name.
set(folder ${CMAKE_CURRENT_LIST_DIR}/page)
file(READ ${folder}/page.html page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/page.html)
string(REGEX MATCHALL "@[a-zA-Z0-9./-]+@" marks "${page}")
string(REPLACE "{{title}}" ")page\";\nconst std::string_view kBeforeData = R\"page(" page "${page}")
string(REPLACE "{{data}}" ")page\";\nconst std::string_view kAfterData = R\"page(" page "${page}")
foreach(mark ${marks})
  string(REPLACE "@" "" name ${mark})
  file(READ ${folder}/${name} text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
  string(REPLACE ${mark} "${text}" page "${page}")
endforeach()

set(page_text ${CMAKE_CURRENT_BINARY_DIR}/page_text.cpp)
file(WRITE ${page_text}.new "#include \"views/html/page_text.h\"
namespace mixtrace::views::html {
const std::string_view kBeforeTitle = R\"page(${page})page\";
}
")
configure_file(${page_text}.new ${page_text} COPYONLY) # Only a change makes it compile again.
target_sources(mixtrace_views PRIVATE ${page_text})
