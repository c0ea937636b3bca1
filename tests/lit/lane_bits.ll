; GVN forwards a stored matrix to narrow loads through casts of the whole.
; RUN: %opt -passes=matlower-forward -S %s | FileCheck %s --implicit-check-not=i4096 --implicit-check-not='x i128>'
; RUN: %opt -passes=matlower %s | lli

define i1 @pieces(ptr %p) {
  %a = load <64 x double>, ptr %p, align 8
  %m = call <64 x double> @llvm.matrix.transpose(<64 x double> %a, i32 8, i32 8)
  ; CHECK: shufflevector <64 x double> %m, <64 x double> poison, <2 x i32> <i32 6, i32 7>
  %pairs = bitcast <64 x double> %m to <32 x i128>
  %pair = extractelement <32 x i128> %pairs, i64 3
  ; CHECK: extractelement <64 x double> %m, i64 7
  %whole = bitcast <64 x double> %m to i4096
  %shifted = lshr i4096 %whole, 448
  %one = trunc i4096 %shifted to i64
  %high = lshr i128 %pair, 64
  %other = trunc i128 %high to i64
  %sum = add i64 %one, %other
  %is_wrong = icmp ne i64 %sum, 10
  ret i1 %is_wrong
}

@matrix = global [64 x i64] zeroinitializer

define i32 @main() {
  store i64 5, ptr getelementptr (i64, ptr @matrix, i64 56)
  %is_wrong = call i1 @pieces(ptr @matrix)
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
