# Picks clang 22, lld and ccache where they are installed and nothing else was
# chosen, so that make, cmake and pip all build alike. Comes before project().

if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX} AND NOT CMAKE_TOOLCHAIN_FILE)
  find_program(TILEWRIGHT_CLANG clang-22)
  find_program(TILEWRIGHT_CLANGXX clang++-22)
  find_program(TILEWRIGHT_LLD ld.lld-22)
  if(TILEWRIGHT_CLANG AND TILEWRIGHT_CLANGXX)
    set(CMAKE_C_COMPILER ${TILEWRIGHT_CLANG})
    set(CMAKE_CXX_COMPILER ${TILEWRIGHT_CLANGXX})
    if(TILEWRIGHT_LLD)
      set(CMAKE_EXE_LINKER_FLAGS_INIT -fuse-ld=lld)
      set(CMAKE_MODULE_LINKER_FLAGS_INIT -fuse-ld=lld)
    endif()
  endif()
endif()

find_program(TILEWRIGHT_CCACHE ccache)
if(TILEWRIGHT_CCACHE AND NOT DEFINED ENV{CMAKE_CXX_COMPILER_LAUNCHER})
  # The sloppiness is what ccache needs to work with a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${CMAKE_CURRENT_SOURCE_DIR}
      CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_PCH_EXTSUM=1 ${TILEWRIGHT_CCACHE}
      CACHE STRING "What runs the compiler")
endif()
