// The CMake recipe builds, in a folder with a space, and the plugin does the work.
// REQUIRES: cmake
// RUN: rm -rf "%t build" && cmake -S %S/../../examples/cmake -B "%t build" \
// RUN:   -DCMAKE_C_COMPILER=clang -DCMAKE_C_FLAGS=-Rpass=matlower -DMATLOWER_PLUGIN=%plugin
// RUN: cmake --build "%t build" 2>&1 | FileCheck %s
// RUN: "%t build/rotate"
// CHECK: rotate.c:9:{{.*}}remark: {{.*}}[-Rpass=matlower]
