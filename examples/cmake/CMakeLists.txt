# cmake -B build -DCMAKE_C_COMPILER=clang-22 -Dmatlower_DIR="$(matlower --cmake-dir)"
cmake_minimum_required(VERSION 3.16)
project(rotate C)

find_package(matlower REQUIRED)

add_executable(rotate rotate.c)
target_link_libraries(rotate PRIVATE matlower::matlower)
