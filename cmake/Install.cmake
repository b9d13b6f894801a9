# The headers, and the package that find_package(Tilewright) finds. Libraries and
# commands install themselves. A wheel takes none of this.

include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Tilewright)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ ${PROJECT_BINARY_DIR}/include/
  TYPE INCLUDE COMPONENT Development
  FILES_MATCHING PATTERN *.h PATTERN *.h.inc PATTERN *.td PATTERN CMakeFiles EXCLUDE)
install(EXPORT TilewrightTargets NAMESPACE Tilewright:: DESTINATION ${package}
  COMPONENT Development)

configure_file(${CMAKE_CURRENT_LIST_DIR}/TilewrightConfig.cmake.in TilewrightConfig.cmake @ONLY)
write_basic_package_version_file(TilewrightConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/TilewrightConfig.cmake
              ${PROJECT_BINARY_DIR}/TilewrightConfigVersion.cmake
  DESTINATION ${package} COMPONENT Development)
