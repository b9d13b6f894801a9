# Every build compiles the fuzzers, so that they are linted and cannot rot.
add_custom_target(fuzzers)

# tilewright_fuzzer(name sources... LINK libraries...) defines fuzz-name.
function(tilewright_fuzzer name)
  cmake_parse_arguments(ARG "" "" LINK ${ARGN})
  if(TILEWRIGHT_FUZZ)
    add_executable(fuzz-${name} ${ARG_UNPARSED_ARGUMENTS})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz-${name} OBJECT ${ARG_UNPARSED_ARGUMENTS})
  endif()
  target_link_libraries(fuzz-${name} PRIVATE ${ARG_LINK})
  add_dependencies(fuzzers fuzz-${name})
endfunction()

tilewright_fuzzer(csv Csv.cpp LINK TilewrightPacking)
tilewright_fuzzer(npy Npy.cpp LINK TilewrightExecutor)
tilewright_fuzzer(parser Mutator.cpp Parser.cpp LINK TilewrightDriver)
tilewright_fuzzer(pipeline Mutator.cpp Pipeline.cpp LINK TilewrightDriver)
target_compile_definitions(fuzz-parser PRIVATE BYTE_EDITS_ONE_IN=2)
target_compile_definitions(fuzz-pipeline PRIVATE BYTE_EDITS_ONE_IN=10)
