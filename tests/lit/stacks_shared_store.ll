; A matrix that all items share is stored for each as it is, with no transposes.
; RUN: %opt -passes=matlower -S %s -o %t.ll
; RUN: FileCheck %s < %t.ll
; RUN: llc -O0 %t.ll -o %t.s

; CHECK: stack.loop
; CHECK-NOT: shufflevector <8 x float> %{{.*}}, <8 x float> %

target triple = "x86_64-unknown-linux-gnu"

define void @fill(ptr noalias %from, ptr noalias %to, i64 %count) "target-cpu"="x86-64-v4" {
entry:
  %shared = load <16 x float>, ptr %from, align 4
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %item = getelementptr [17 x float], ptr %to, i64 %i
  call void @llvm.matrix.column.major.store(<16 x float> %shared, ptr align 4 %item, i64 4, i1 false, i32 4, i32 4)
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  ret void
}

!0 = distinct !{!0, !{!"llvm.loop.vectorize.width", i32 8}}
