# Finds a prebuilt MLIR 22 and makes its targets link statically.
#
# Distributions link MLIR's archives against the 150 MB libLLVM.so. We need four
# small LLVM archives only, which gives self-contained tools that start faster.

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "Tilewright needs MLIR 22, but ${MLIR_DIR} holds "
                      "${LLVM_PACKAGE_VERSION}. Set MLIR_DIR.")
endif()

add_library(TilewrightLLVM INTERFACE)
foreach(component Remarks BitstreamReader Support Demangle)
  target_link_libraries(TilewrightLLVM INTERFACE
    ${LLVM_LIBRARY_DIR}/libLLVM${component}.a)
endforeach()
find_package(Threads REQUIRED)
target_link_libraries(TilewrightLLVM INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

foreach(target IN LISTS MLIR_EXPORTED_TARGETS)
  get_target_property(links ${target} INTERFACE_LINK_LIBRARIES)
  if(links)
    list(TRANSFORM links REPLACE "^LLVM$" TilewrightLLVM)
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${links}")
  endif()
endforeach()
