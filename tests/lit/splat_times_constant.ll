; The back end crashed on the multiplies of splats that this once gave.
; RUN: %opt -mcpu=x86-64-v3 -passes=matlower %s | llc -O0 -o /dev/null
; RUN: %opt -mcpu=sandybridge -passes=matlower %s | llc -O0 -o /dev/null

target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr %a, i64 %stride, ptr %b, ptr %c, ptr %out) {
  %left = call <15 x i32> @llvm.matrix.column.major.load(ptr align 4 %a, i64 %stride, i1 0, i32 5, i32 3)
  %filler = load i32, ptr %c, align 4
  %lane = insertelement <15 x i32> poison, i32 %filler, i64 0
  %right = shufflevector <15 x i32> %lane, <15 x i32> poison, <15 x i32> zeroinitializer
  %x = shufflevector <15 x i32> %left, <15 x i32> %right, <25 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23, i32 24>
  %y = load <25 x i32>, ptr %b, align 4
  %quotient = sdiv <25 x i32> %x, %y
  %one = extractelement <25 x i32> %quotient, i64 4
  %first = insertelement <5 x i32> poison, i32 %one, i64 0
  %all = shufflevector <5 x i32> %first, <5 x i32> poison, <5 x i32> zeroinitializer
  %p = call <25 x i32> @llvm.matrix.multiply(<5 x i32> %all, <5 x i32> <i32 4, i32 -67, i32 118, i32 -23, i32 25>, i32 5, i32 1, i32 5)
  call void @llvm.matrix.column.major.store(<25 x i32> %p, ptr align 1 %out, i64 2048, i1 0, i32 5, i32 5)
  ret void
}
