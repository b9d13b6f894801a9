# cmake -DROOT=folder -DMANIFEST=file -P CheckLayers.cmake
#
# Fails if a library includes a header of one that it does not link. The manifest
# sets `libraries`, and for each NAME_prefix, NAME_folder and NAME_sees.

cmake_minimum_required(VERSION 3.24)
include(${MANIFEST})

# A header belongs to the library with the longest prefix of its path.
function(find_owner header result)
  set(owner "no library")
  set(longest 0)
  foreach(library IN LISTS libraries)
    string(LENGTH "${${library}_prefix}" length)
    if(length GREATER longest AND header MATCHES "^tilewright/${${library}_prefix}[/.]")
      set(owner ${library})
      set(longest ${length})
    endif()
  endforeach()
  set(${result} ${owner} PARENT_SCOPE)
endfunction()

function(check library file)
  file(STRINGS ${file} includes REGEX "^#include \"(tilewright/|\\.\\./)")
  list(TRANSFORM includes REPLACE "^#include \"([^\"]*)\".*" "\\1")
  foreach(header IN LISTS includes)
    find_owner(${header} owner)
    cmake_path(GET file PARENT_PATH folder)
    cmake_path(ABSOLUTE_PATH header BASE_DIRECTORY ${folder} NORMALIZE OUTPUT_VARIABLE sibling)
    if(NOT owner IN_LIST ${library}_sees AND NOT sibling IN_LIST ${library}_files)
      message(SEND_ERROR " ${file} includes ${header}\n"
                         " It belongs to ${owner}, which ${library} does not link.")
    endif()
  endforeach()
endfunction()

foreach(library IN LISTS libraries)
  file(GLOB_RECURSE ${library}_files ${${library}_folder}/*.h ${${library}_folder}/*.cpp)
  foreach(file IN LISTS ${library}_files)
    check(${library} ${file})
  endforeach()
endforeach()
file(GLOB_RECURSE headers RELATIVE ${ROOT}/include ${ROOT}/include/*.h)
foreach(header IN LISTS headers)
  find_owner(${header} owner)
  check("${owner}" ${ROOT}/include/${header})
endforeach()
