#ifndef MATLOWER_CC_AMX_ASSIGN_REGISTERS_H_
#define MATLOWER_CC_AMX_ASSIGN_REGISTERS_H_

#include "llvm/IR/Function.h"

namespace matlower {

// Replaces x86_amx values with the intrinsics that name tile registers, and
// configures and releases those registers. This bypasses LLVM's tile allocator
// and works at any optimisation level, for any number of shapes and tiles.
//
// Before:
//   %t = call x86_amx @llvm.x86.tilezero.internal(i16 %m, i16 64)
//   call void @llvm.x86.tilestored64.internal(i16 %m, i16 64, ..., x86_amx %t)
// After:
//   call void @llvm.x86.ldtilecfg(ptr %tile.config)
//   call void @llvm.x86.tilezero(i8 0)
//   call void @llvm.x86.tilestored64(i8 0, ...)
//   call void @llvm.x86.tilerelease()
//
// Requires the form that LowerTileCasts gives. Returns the number of regions
// with a configuration of their own.
int AssignTileRegisters(llvm::Function& fn);

}  // namespace matlower

#endif  // MATLOWER_CC_AMX_ASSIGN_REGISTERS_H_
