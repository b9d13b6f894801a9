# Makes the dependences between libraries point one way. A library can link only
# to those defined before it, and include only the headers of those it links.

# tilewright_add_layer(target LINK libraries...) records a library or a command
# of the current folder. It owns the headers in the matching folder of include/.
function(tilewright_add_layer target)
  cmake_parse_arguments(ARG "" "" LINK ${ARGN})
  list(FILTER ARG_LINK INCLUDE REGEX "^Tilewright")
  set(sees ${target})
  foreach(link IN LISTS ARG_LINK)
    if(NOT TARGET ${link})
      message(FATAL_ERROR "${target} links to ${link}, which is not defined before it.")
    endif()
    get_target_property(theirs ${link} TILEWRIGHT_SEES)
    list(APPEND sees ${theirs})
  endforeach()
  list(REMOVE_DUPLICATES sees)
  set_property(TARGET ${target} PROPERTY TILEWRIGHT_SEES ${sees})

  file(RELATIVE_PATH prefix ${PROJECT_SOURCE_DIR}/lib ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX REPLACE "/IR$" "" prefix ${prefix})
  set_property(GLOBAL APPEND_STRING PROPERTY TILEWRIGHT_LAYERS "
    list(APPEND libraries ${target})
    set(${target}_prefix ${prefix})
    set(${target}_folder [[${CMAKE_CURRENT_SOURCE_DIR}]])
    set(${target}_sees [[${sees}]])")
endfunction()

# Adds the check of includes to the build. Comes after the last layer.
function(tilewright_check_layers)
  get_property(layers GLOBAL PROPERTY TILEWRIGHT_LAYERS)
  set(manifest ${PROJECT_BINARY_DIR}/Layers.cmake)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckLayers.cmake)
  file(GENERATE OUTPUT ${manifest} CONTENT "${layers}\n")
  get_property(libraries GLOBAL PROPERTY TILEWRIGHT_LIBRARIES)
  add_custom_command(OUTPUT layers.stamp
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DMANIFEST=${manifest} -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch layers.stamp
    DEPENDS ${script} ${manifest} ${libraries}
    COMMENT "Checking the includes of each library against its links" VERBATIM)
  add_custom_target(check-layers ALL DEPENDS layers.stamp)
endfunction()
