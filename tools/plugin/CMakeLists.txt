# mlir-opt has MLIR in a shared library, so the plugin takes our archives alone,
# without the static MLIR that they are declared to need.
add_library(TilewrightPlugin MODULE Plugin.cpp)
foreach(library Transforms Analysis Interfaces Support Planning Timeline Hardware Packing System)
  target_link_libraries(TilewrightPlugin PRIVATE $<TARGET_FILE:Tilewright${library}>)
  add_dependencies(TilewrightPlugin Tilewright${library})
endforeach()
target_link_libraries(TilewrightPlugin PRIVATE $<TARGET_FILE:MLIR> $<TARGET_FILE:LLVM>)
target_link_options(TilewrightPlugin PRIVATE LINKER:--no-undefined)
target_compile_definitions(TilewrightPlugin PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}")
set_target_properties(TilewrightPlugin PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS TilewrightPlugin LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT Tools)
