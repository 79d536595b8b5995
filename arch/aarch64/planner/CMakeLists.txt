include(${PROJECT_SOURCE_DIR}/arch/Planner.cmake)
