find_package(GTest REQUIRED)
file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS unit/*.cpp)
add_executable(tilewright-unit-tests ${unit_tests})
set_target_properties(tilewright-unit-tests PROPERTIES UNITY_BUILD ${TILEWRIGHT_UNITY})
set_source_files_properties(unit/Heuristics/ModelTest.cpp PROPERTIES
  COMPILE_DEFINITIONS TILEWRIGHT_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/unit")
target_link_libraries(tilewright-unit-tests PRIVATE
  GTest::gtest_main TilewrightAnalysis TilewrightExecutor TilewrightGraph TilewrightPlanning
  TilewrightPrimitives TilewrightSync TilewrightTileDialect MLIRParser)

add_subdirectory(fuzz)

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
