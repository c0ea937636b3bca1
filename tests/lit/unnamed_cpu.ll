; A function that names no CPU, as MLIR's don't, gets the command line's.
; RUN: %clang -O0 -march=x86-64-v3 -Rpass=matlower -c -o %t %s 2>&1 | FileCheck %s
; RUN: %clang -O2 -march=x86-64-v3 -Rpass=matlower -c -o %t %s 2>&1 | FileCheck %s
; RUN: %clang -O2 -mavx2 -Rpass=matlower -c -o %t %s 2>&1 | FileCheck %s
; RUN: %llc -mcpu=x86-64-v3 -pass-remarks=matlower -o %t %s 2>&1 | FileCheck %s
; CHECK: AVX2 fma kernel
; CHECK: AVX-512 fma kernel

; A linker that compiles the kernels later must know their CPU.
; RUN: %clang -O2 -march=x86-64-v3 -flto -S -o - %s | FileCheck --check-prefix=LTO %s
; LTO: "target-cpu"="x86-64-v3"

target triple = "x86_64-unknown-linux-gnu"

define void @unnamed(ptr noalias %to, ptr %from) {
  %m = load <256 x float>, ptr %from, align 4
  %p = call contract <256 x float> @llvm.matrix.multiply(<256 x float> %m, <256 x float> %m, i32 16, i32 16, i32 16)
  store <256 x float> %p, ptr %to, align 4
  ret void
}

define void @named(ptr noalias %to, ptr %from) "target-cpu"="x86-64-v4" {
  %m = load <256 x float>, ptr %from, align 4
  %p = call contract <256 x float> @llvm.matrix.multiply(<256 x float> %m, <256 x float> %m, i32 16, i32 16, i32 16)
  store <256 x float> %p, ptr %to, align 4
  ret void
}
