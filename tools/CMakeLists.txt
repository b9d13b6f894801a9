add_subdirectory(pto-opt)
add_subdirectory(pto-pack)
add_subdirectory(pto-run)
add_subdirectory(ptoas)
