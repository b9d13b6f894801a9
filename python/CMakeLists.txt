# The stable ABI serves from Python 3.12 on, where nanobind has it.
find_package(Python 3.11 REQUIRED
  COMPONENTS Interpreter Development.Module NumPy ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_DOMAIN tilewright NB_SUPPRESS_WARNINGS
  Builder.cpp Compile.cpp CPU.cpp Module.cpp Races.cpp Runner.cpp Sizes.cpp)
target_link_libraries(_core PRIVATE TilewrightDriver MLIRBytecodeWriter)
set_target_properties(_core PROPERTIES UNITY_BUILD ${TILEWRIGHT_UNITY})
# Keeps our copy of LLVM apart from PyTorch's and Triton's.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

nanobind_add_module(_eager STABLE_ABI NOMINSIZE NB_DOMAIN tilewright NB_SUPPRESS_WARNINGS
  eager/Blocks.cpp eager/Function.cpp eager/Handle.cpp eager/Indexing.cpp eager/Lending.cpp
  eager/Loops.cpp eager/Module.cpp eager/Operators.cpp)
target_link_libraries(_eager PRIVATE TilewrightPrimitives)
target_include_directories(_eager SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})

if(SKBUILD)
  install(TARGETS _core DESTINATION tilewright)
  install(TARGETS _eager DESTINATION tilewright/numpy)
endif()

# Makes the package importable from the build tree.
set(package ${PROJECT_BINARY_DIR}/python/tilewright)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
set_target_properties(_eager PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}/numpy)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tilewright
  tilewright/*.py)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tilewright/${source} ${package}/${source} SYMBOLIC)
endforeach()
