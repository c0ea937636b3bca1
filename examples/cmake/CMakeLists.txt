# cmake -B build -DCMAKE_C_COMPILER=clang-22 -DMATLOWER_PLUGIN="$(matlower --plugin-path)"
cmake_minimum_required(VERSION 3.16)
project(rotate C)

set(MATLOWER_PLUGIN "" CACHE FILEPATH "The path of libmatlower.so")
if(NOT EXISTS "${MATLOWER_PLUGIN}")
  message(FATAL_ERROR "Set MATLOWER_PLUGIN to the output of `matlower --plugin-path`")
endif()

# Link a target to this to compile it with the plugin.
add_library(matlower INTERFACE)
target_compile_options(matlower INTERFACE -fenable-matrix "-fpass-plugin=${MATLOWER_PLUGIN}")

add_executable(rotate rotate.c)
target_link_libraries(rotate PRIVATE matlower)
