# Parses once the upstream headers that nearly every file needs, which halves the
# build. Files still include what they use.

set(headers
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/IR/BuiltinOps.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/Pass/PassManager.h>
  <llvm/ADT/TypeSwitch.h>
  <llvm/Support/FormatVariadic.h>)

add_compile_options("$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Empty.cpp CONTENT "")
add_library(TilewrightPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Empty.cpp)
target_precompile_headers(TilewrightPrecompiled PRIVATE ${headers})

# tilewright_speed_up(target) is for sources that include MLIR. Most of their time
# goes into its headers and our generated ones, so a dozen are compiled as one. A
# name that is private to a file must thus be unique in its library.
function(tilewright_speed_up target)
  target_precompile_headers(${target} REUSE_FROM TilewrightPrecompiled)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TILEWRIGHT_UNITY} UNITY_BUILD_BATCH_SIZE 12)
  add_dependencies(${target} tilewright-headers)
endfunction()

# The result holds the path of its build tree. ccache hashes the preprocessed text
# in its place, so that the wheel's tree can reuse the objects of another.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND TILEWRIGHT_CCACHE)
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
  set(header ${PROJECT_BINARY_DIR}/CMakeFiles/TilewrightPrecompiled.dir/cmake_pch.hxx)
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(OUTPUT ${header}.pch.sum
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -w -E -P -dD ${includes} -I${LLVM_INCLUDE_DIR}
            -x c++ ${header} -o ${header}.pch.sum
    DEPENDS $<TARGET_OBJECTS:TilewrightPrecompiled> ${header}.pch
    COMMENT "Summing up the precompiled header")
  add_custom_target(tilewright-precompiled-sum DEPENDS ${header}.pch.sum)
  add_dependencies(tilewright-headers tilewright-precompiled-sum)
endif()
