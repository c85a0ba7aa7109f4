cmake_minimum_required(VERSION 3.21)
project(kernels C CXX)

# Not needed by those who configure with CC=racegate-cc CXX=racegate-c++.
option(RACEGATE "Build for racegate" OFF)
if(RACEGATE)
  find_package(racegate REQUIRED)
  racegate_instrument()
endif()

find_package(Threads REQUIRED)

add_library(square STATIC schedule.cc square.cc)
target_link_libraries(square PRIVATE Threads::Threads)
add_library(halve SHARED halve.cc)
add_library(negate MODULE negate.c)
add_executable(kernels_test kernels_test.cc)
target_link_libraries(kernels_test PRIVATE square halve ${CMAKE_DL_LIBS})

enable_testing()
add_test(NAME square COMMAND kernels_test square)
add_test(NAME halve COMMAND kernels_test halve)
add_test(NAME negate COMMAND kernels_test $<TARGET_FILE:negate>)
