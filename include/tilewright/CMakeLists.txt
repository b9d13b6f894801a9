add_subdirectory(Interfaces)
add_subdirectory(Dialect/PTO)
add_subdirectory(Transforms)
add_subdirectory(Dialect/Tile)
