# TILEWRIGHT_SANITIZE and TILEWRIGHT_FUZZ. MLIR itself stays as it was built.

if(TILEWRIGHT_SANITIZE OR TILEWRIGHT_FUZZ)
  # Assertions turn a wrong cast into a failure. The checks of dynamic types are
  # left out: they need type information that MLIR's archives may lack.
  set(checks -fsanitize=address,undefined -fno-sanitize=vptr,function
             -fno-sanitize-recover=all)
  add_compile_options(${checks} -UNDEBUG -D_GLIBCXX_ASSERTIONS -gline-tables-only
                      -fno-omit-frame-pointer -O1)
  add_link_options(${checks})
  add_library(TilewrightSanitizerOptions OBJECT
    ${CMAKE_CURRENT_LIST_DIR}/SanitizerOptions.cpp)
  link_libraries($<BUILD_INTERFACE:$<TARGET_OBJECTS:TilewrightSanitizerOptions>>)
endif()
if(TILEWRIGHT_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
