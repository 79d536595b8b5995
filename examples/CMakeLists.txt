add_executable(heat EXCLUDE_FROM_ALL heat.cpp)
target_compile_options(heat PRIVATE -O0)
set_target_properties(heat PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
