# find_package(racegate); see docs/build-systems.md. It gives:
#
#   racegate::racegate      the command
#   racegate::annotations   <racegate/annotations.h>, for normal builds too
#   racegate_instrument()   builds every target that is defined after it for racegate

get_filename_component(_racegate_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_racegate_prefix "${_racegate_prefix}/../../.." ABSOLUTE)
set(racegate_EXECUTABLE "${_racegate_prefix}/bin/racegate")

if(NOT TARGET racegate::racegate)
  add_executable(racegate::racegate IMPORTED)
  set_target_properties(racegate::racegate PROPERTIES IMPORTED_LOCATION "${racegate_EXECUTABLE}")
  add_library(racegate::annotations INTERFACE IMPORTED)
  set_target_properties(racegate::annotations PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_racegate_prefix}/include")
endif()
unset(_racegate_prefix)

# Runs racegate, and stops the configuration with its message if it fails.
function(_racegate_query result)
  execute_process(COMMAND "${racegate_EXECUTABLE}" ${ARGN}
    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE complaint
    OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${complaint}")
  endif()
  set(${result} "${output}" PARENT_SCOPE)
endfunction()

function(_racegate_instrument_gcc language)
  execute_process(COMMAND "${CMAKE_${language}_COMPILER}" -dumpmachine
    OUTPUT_VARIABLE target OUTPUT_STRIP_TRAILING_WHITESPACE)
  _racegate_query(compile_flags gcc-flags --compile)
  _racegate_query(link_flags gcc-flags --link "--target=${target}")
  set(CMAKE_${language}_FLAGS "${CMAKE_${language}_FLAGS} ${compile_flags}" PARENT_SCOPE)
  add_link_options("SHELL:${link_flags}")
  message(STATUS "racegate: ${language} is built by GCC; clang 17 to 22 would let it see more")
endfunction()

macro(racegate_instrument)
  if(CMAKE_VERSION VERSION_LESS 3.21)
    message(FATAL_ERROR "racegate_instrument needs CMake 3.21: configure with CXX=racegate-c++")
  endif()
  if(NOT CMAKE_C_COMPILER_LOADED AND NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "racegate_instrument must follow project()")
  endif()
  foreach(_racegate_language IN ITEMS C CXX ASM)
    set(_racegate_cmake "CMAKE_${_racegate_language}")
    if(NOT ${_racegate_cmake}_COMPILER_LOADED
       OR ${_racegate_cmake}_COMPILER MATCHES "/racegate-c[c+]+$")
      continue()
    elseif(${_racegate_cmake}_COMPILER_ID STREQUAL "GNU")
      if(NOT _racegate_language STREQUAL "ASM")
        _racegate_instrument_gcc(${_racegate_language})
      endif()
      continue()
    endif()
    _racegate_query(_racegate_unused launch "${${_racegate_cmake}_COMPILER}" --version)
    if(_racegate_language STREQUAL "ASM")
      # CMake has no launcher for this language.
      string(REGEX REPLACE "^<CMAKE_ASM_COMPILER>" "\"${racegate_EXECUTABLE}\" launch \\0"
        CMAKE_ASM_COMPILE_OBJECT "${CMAKE_ASM_COMPILE_OBJECT}")
    else()
      set(${_racegate_cmake}_COMPILER_LAUNCHER "${racegate_EXECUTABLE}" launch)
      set(${_racegate_cmake}_LINKER_LAUNCHER "${racegate_EXECUTABLE}" launch)
    endif()
  endforeach()
endmacro()
