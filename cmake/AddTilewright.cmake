# Helpers that give every library and tool the same flags.

include(GNUInstallDirs)
include(Layers)

add_compile_options(-Wall -Wextra -Wno-unused-parameter -ffunction-sections
                    -fdata-sections -ffp-contract=off)
# libstdc++ 12 calls its own deprecated functions from std::stable_sort.
add_compile_options(-U__DEPRECATED)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
include_directories(${PROJECT_SOURCE_DIR}/include)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/include ${LLVM_INCLUDE_DIRS}
                    ${MLIR_INCLUDE_DIRS})

# Stands for all generated headers.
add_custom_target(tilewright-headers)

# tilewright_tablegen(Foo.td SUFFIX "GENERATOR [FLAGS]" ...) writes Foo<SUFFIX>.inc
# for each pair.
function(tilewright_tablegen source)
  cmake_path(GET source STEM stem)
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  while(ARGN)
    list(POP_FRONT ARGN suffix generator)
    separate_arguments(generator)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${stem}${suffix}.inc)
    add_custom_command(
      OUTPUT ${output}
      COMMAND mlir-tblgen ${generator} -I${PROJECT_SOURCE_DIR}/include ${includes}
              ${CMAKE_CURRENT_SOURCE_DIR}/${source} --write-if-changed
              -o ${output} -d ${output}.d
      DEPENDS ${source}
      DEPFILE ${output}.d
      COMMENT "Generating ${stem}${suffix}.inc")
    list(APPEND outputs ${output})
  endwhile()
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${stem})
  string(MAKE_C_IDENTIFIER ${name} name)
  add_custom_target(${name} DEPENDS ${outputs})
  add_dependencies(tilewright-headers ${name})
endfunction()

include(Precompiled)

# tilewright_library(Name [NO_MLIR] sources... LINK libraries...) defines
# TilewrightName.
function(tilewright_library name)
  cmake_parse_arguments(ARG NO_MLIR "" LINK ${ARGN})
  add_library(Tilewright${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(Tilewright${name} PUBLIC ${ARG_LINK})
  target_compile_features(Tilewright${name} PUBLIC cxx_std_20)
  tilewright_add_layer(Tilewright${name} LINK ${ARG_LINK})
  set_property(GLOBAL APPEND PROPERTY TILEWRIGHT_LIBRARIES Tilewright${name})
  set_property(TARGET Tilewright${name} PROPERTY EXPORT_NAME ${name})
  if(NOT SKBUILD)
    install(TARGETS Tilewright${name} EXPORT TilewrightTargets COMPONENT Development
      INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  endif()
  if(NOT ARG_NO_MLIR)
    tilewright_speed_up(Tilewright${name})
  endif()
endfunction()

# tilewright_tool(name sources... LINK libraries...) defines an installed command.
function(tilewright_tool name)
  cmake_parse_arguments(ARG "" "" LINK ${ARGN})
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
  tilewright_add_layer(${name} LINK ${ARG_LINK})
  if(SKBUILD)
    install(TARGETS ${name} DESTINATION ${SKBUILD_SCRIPTS_DIR})
  else()
    install(TARGETS ${name} EXPORT TilewrightTargets COMPONENT Tools)
  endif()
endfunction()

# tilewright_embed(target file) lets the target's sources write
# `#include "<file>.inc"` to get the file as a string literal.
function(tilewright_embed target file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${CMAKE_CURRENT_SOURCE_DIR}/${file} text)
  file(CONFIGURE OUTPUT ${file}.inc CONTENT "R\"embedded(@text@)embedded\"" @ONLY)
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
