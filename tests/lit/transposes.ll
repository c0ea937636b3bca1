; What the unit tests cannot see by running the code: flags, locations, remarks.
; RUN: %opt -passes=matlower-transposes -S %s | FileCheck %s
; RUN: %opt -passes='debugify,matlower-transposes' -disable-output -pass-remarks=matlower \
; RUN:   -pass-remarks-missed=matlower -pass-remarks-analysis=matlower %s 2>&1 | FileCheck --check-prefix=REMARK %s

; CHECK-LABEL: @turned(
; CHECK-NEXT:    %p.t = call nsz contract <8 x float> @llvm.matrix.multiply.v8f32.v12f32.v6f32(<12 x float> %b, <6 x float> %a, i32 4, i32 3, i32 2)
; CHECK-NEXT:    %s.t = fadd nnan <8 x float> %p.t, %c
; CHECK-NEXT:    ret <8 x float> %s.t
; REMARK: :4:1: computed as (AB)^T = B^T A^T
; REMARK: :5:1: computed on transposed operands
define <8 x float> @turned(<6 x float> %a, <12 x float> %b, <8 x float> %c) {
  %at = call <6 x float> @llvm.matrix.transpose(<6 x float> %a, i32 3, i32 2)
  %bt = call <12 x float> @llvm.matrix.transpose(<12 x float> %b, i32 4, i32 3)
  %ct = call <8 x float> @llvm.matrix.transpose(<8 x float> %c, i32 4, i32 2)
  %p = call nsz contract <8 x float> @llvm.matrix.multiply(<6 x float> %at, <12 x float> %bt, i32 2, i32 3, i32 4)
  %s = fadd nnan <8 x float> %p, %ct
  %st = call <8 x float> @llvm.matrix.transpose(<8 x float> %s, i32 2, i32 4)
  ret <8 x float> %st
}

; CHECK-LABEL: @chain(
; CHECK-NEXT:    %[[BV:.*]] = call reassoc nsz <3 x float> @llvm.matrix.multiply{{.*}}(<9 x float> %b, <3 x float> %v,
; CHECK-NEXT:    %abv = call reassoc nsz <3 x float> @llvm.matrix.multiply{{.*}}(<9 x float> %a, <3 x float> %[[BV]],
; REMARK: :9:1: re-bracketed a chain of products: 18 multiplications in place of 36
define <3 x float> @chain(<9 x float> %a, <9 x float> %b, <3 x float> %v) {
  %ab = call reassoc nsz nnan <9 x float> @llvm.matrix.multiply(<9 x float> %a, <9 x float> %b, i32 3, i32 3, i32 3)
  %abv = call reassoc nsz contract <3 x float> @llvm.matrix.multiply(<9 x float> %ab, <3 x float> %v, i32 3, i32 3, i32 1)
  ret <3 x float> %abv
}

; CHECK-LABEL: @strict(
; CHECK:         %abv = call <3 x float> @llvm.matrix.multiply{{.*}}(<9 x float> %ab, <3 x float> %v,
; REMARK: :13:1: other brackets would take 18 multiplications in place of 36
; REMARK: :11:1: the transpose is free
define <3 x float> @strict(<9 x float> %a, <9 x float> %b, <3 x float> %v) {
  %bt = call <9 x float> @llvm.matrix.transpose(<9 x float> %b, i32 3, i32 3)
  %ab = call <9 x float> @llvm.matrix.multiply(<9 x float> %a, <9 x float> %bt, i32 3, i32 3, i32 3)
  %abv = call <3 x float> @llvm.matrix.multiply(<9 x float> %ab, <3 x float> %v, i32 3, i32 3, i32 1)
  ret <3 x float> %abv
}

; The poison lane has to move.
; CHECK-LABEL: @nearly_a_splat(
; CHECK-NEXT:    shufflevector {{.*}} <i32 0, i32 0, i32 poison, i32 0>
define <4 x i32> @nearly_a_splat(<4 x i32> %a) {
  %s = shufflevector <4 x i32> %a, <4 x i32> poison, <4 x i32> <i32 0, i32 poison, i32 0, i32 0>
  %t = call <4 x i32> @llvm.matrix.transpose(<4 x i32> %s, i32 2, i32 2)
  ret <4 x i32> %t
}

; CHECK-LABEL: @ordered_sum(
; CHECK:         @llvm.vector.reduce.fadd{{.*}} %t)
define float @ordered_sum(<6 x float> %a) {
  %t = call <6 x float> @llvm.matrix.transpose(<6 x float> %a, i32 2, i32 3)
  %sum = call float @llvm.vector.reduce.fadd(float 0.0, <6 x float> %t)
  ret float %sum
}
