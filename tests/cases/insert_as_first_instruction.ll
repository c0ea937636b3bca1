; A function starts by changing one element of a constant, or of an argument, and stores the result.
; The other elements are not in that memory yet, so one scalar store is not enough.
target triple = "x86_64-pc-linux-gnu"

@x = global [81 x float] zeroinitializer
@y = global [81 x float] zeroinitializer

define void @from_constant(ptr %out) noinline {
  %m = insertelement <81 x float> splat (float 1.0), float 2.0, i64 38
  store <81 x float> %m, ptr %out, align 4
  ret void
}

define void @from_argument(<81 x float> %a, ptr %out) noinline {
  %m = insertelement <81 x float> %a, float 2.0, i64 38
  store <81 x float> %m, ptr %out, align 4
  ret void
}

define i32 @main() {
  call void @from_constant(ptr @x)
  call void @from_argument(<81 x float> splat (float 3.0), ptr @y)
  %x = load <81 x float>, ptr @x, align 4
  %y = load <81 x float>, ptr @y, align 4
  %both = fadd <81 x float> %x, %y
  %right = fcmp oeq <81 x float> %both, splat (float 4.0)
  %all = call i1 @llvm.vector.reduce.and(<81 x i1> %right)
  %rc = select i1 %all, i32 0, i32 1
  ret i32 %rc
}
