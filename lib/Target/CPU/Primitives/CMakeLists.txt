# Only Highway's headers are used: distributions ship no static library, and
# Dispatch.cpp does what the library is needed for.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)

tilewright_library(Primitives NO_MLIR
  Arithmetic.cpp Chains.cpp Conversions.cpp Dispatch.cpp Math.cpp Matmul.cpp Views.cpp
  LINK TilewrightSystem)
target_include_directories(TilewrightPrimitives PRIVATE .)
target_include_directories(TilewrightPrimitives SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
# Some loops marked `omp simd`, such as integer division, cannot be vectorised.
target_compile_options(TilewrightPrimitives PRIVATE -fopenmp-simd -fno-math-errno
  $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
# Otherwise a loop over one group is unrolled before it can be vectorised.
set_source_files_properties(Arithmetic.cpp Chains.cpp Conversions.cpp
  PROPERTIES COMPILE_OPTIONS -fno-unroll-loops)
