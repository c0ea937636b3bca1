; RUN: split-file %s %t
; RUN: not %opt -passes=matlower -disable-output %t/scalable.ll 2>&1 | FileCheck --check-prefix=SCALABLE %s
; RUN: not %llc %t/scalable.ll -o %t/out.s 2>&1 | FileCheck --check-prefix=SCALABLE %s
; RUN: not %clang --target=aarch64-linux-gnu -O0 -S %t/scalable.ll -o %t/out.s 2>&1 | FileCheck --check-prefix=SCALABLE %s
; RUN: not %clang --target=aarch64-linux-gnu -O2 -S %t/scalable.ll -o %t/out.s 2>&1 | FileCheck --check-prefix=SCALABLE %s
; SCALABLE: source.c:7:3:{{.*}} matlower: llvm.matrix.transpose.nxv4f32 works on a scalable vector
; SCALABLE-NOT: PLEASE

; RUN: not %opt -passes='matlower<row-major>' -disable-output %t/stride.ll 2>&1 | FileCheck --check-prefix=STRIDE %s
; STRIDE: the stride is 2, but each row of this row-major matrix has 3 elements

; RUN: not %opt -passes=matlower -disable-output %t/huge.ll 2>&1 | FileCheck --check-prefix=HUGE %s
; HUGE: a matrix has 67108864 elements, but the limit is 16777216

; RUN: not %opt -passes='matlower<minimum>' -disable-output %t/stride.ll 2>&1 | FileCheck --check-prefix=OPTION %s
; OPTION: unknown option 'minimum'; the options are minimal, allow-contract, row-major
; RUN: not %opt -passes=matlower-transpose -disable-output %t/stride.ll 2>&1 | FileCheck --check-prefix=STAGE %s
; STAGE: unknown stage 'transpose'; the stages are canonicalize, {{.*}}transposes, stacks, linalg, emit, math

;--- scalable.ll
target triple = "aarch64-unknown-linux-gnu"
define void @f(ptr %p) "target-features"="+sve" !dbg !3 {
  %a = load <vscale x 4 x float>, ptr %p
  %t = call <vscale x 4 x float> @llvm.matrix.transpose(<vscale x 4 x float> %a, i32 2, i32 2), !dbg !4
  store <vscale x 4 x float> %t, ptr %p
  ret void
}
!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2)
!2 = !DIFile(filename: "source.c", directory: "")
!3 = distinct !DISubprogram(name: "f", file: !2, line: 5, unit: !1, type: !DISubroutineType(types: !{}))
!4 = !DILocation(line: 7, column: 3, scope: !3)

;--- stride.ll
define <6 x float> @f(ptr %p) {
  %a = call <6 x float> @llvm.matrix.column.major.load.v6f32.i64(ptr %p, i64 2, i1 false, i32 2, i32 3)
  ret <6 x float> %a
}

;--- huge.ll
define void @f(ptr %p) {
  %a = load <67108864 x i8>, ptr %p, align 1
  %t = call <67108864 x i8> @llvm.matrix.transpose(<67108864 x i8> %a, i32 8192, i32 8192)
  %s = add <67108864 x i8> %t, %t
  store <67108864 x i8> %s, ptr %p, align 1
  ret void
}
