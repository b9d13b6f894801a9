# For developers, and so not installed.
add_executable(fit-tilings main.cpp)
target_link_libraries(fit-tilings PRIVATE TilewrightHeuristics TilewrightSystem)
