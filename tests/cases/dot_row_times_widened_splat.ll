; A row times a widened splat is computed transposed, so the splat is the operand
; that a dot-product kernel packs in groups. It has no memory to read groups from.
target triple = "x86_64-pc-linux-gnu"

@row = global <16 x i8> <i8 1, i8 2, i8 3, i8 4, i8 5, i8 6, i8 7, i8 8, i8 9, i8 10, i8 11, i8 12, i8 13, i8 14, i8 15, i8 200>
@result = global <16 x i32> zeroinitializer

define void @f(ptr %row, i8 %x, ptr %result) noinline {
  %a = load <16 x i8>, ptr %row
  %a.wide = zext <16 x i8> %a to <16 x i32>
  %one = insertelement <256 x i8> poison, i8 %x, i64 0
  %b = shufflevector <256 x i8> %one, <256 x i8> poison, <256 x i32> zeroinitializer
  %b.wide = zext <256 x i8> %b to <256 x i32>
  %p = call <16 x i32> @llvm.matrix.multiply(<16 x i32> %a.wide, <256 x i32> %b.wide, i32 1, i32 16, i32 16)
  store <16 x i32> %p, ptr %result
  ret void
}

define i32 @main() {
  call void @f(ptr @row, i8 130, ptr @result)
  %got = load <16 x i32>, ptr @result
  %differs = icmp ne <16 x i32> %got, splat (i32 41600)
  %wrong = call i1 @llvm.vector.reduce.or(<16 x i1> %differs)
  %status = zext i1 %wrong to i32
  ret i32 %status
}
