; RUN: %opt -passes='print<matlower-shapes>' -disable-output %s 2>&1 | FileCheck --match-full-lines %s

; CHECK:      shapes of @zigzag:
; CHECK-NEXT:   %A: 2x3, operand of %t (round 2, backward)
; CHECK-NEXT:   %B: 2x3, operand of %m (round 4, backward)
; CHECK-NEXT:   %t: 3x2, stated by llvm.matrix.transpose (round 0, seed)
; CHECK-NEXT:   %m: 2x3, user of %A (round 3, forward)
; CHECK-NEXT:   store to %out: 2x3, user of %m (round 3, forward)
; CHECK-NEXT:   %u: 3x2, stated by llvm.matrix.transpose (round 0, seed)
; CHECK-NEXT:   reshape: %u reads %t as 2x3
; CHECK-NOT: {{.*}}@plain{{.*}}
define <6 x float> @zigzag(<6 x float> %A, <6 x float> %B, ptr %out) {
  %t = call <6 x float> @llvm.matrix.transpose(<6 x float> %A, i32 2, i32 3)
  %m = fmul <6 x float> %A, %B
  store <6 x float> %m, ptr %out
  %u = call <6 x float> @llvm.matrix.transpose(<6 x float> %t, i32 2, i32 3)
  ret <6 x float> %u
}

define <6 x float> @plain(<6 x float> %a) {
  ret <6 x float> %a
}
