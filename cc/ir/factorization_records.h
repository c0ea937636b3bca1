// What a function's factorisations became. They are code by the time that the
// plan is made, so each leaves a record on its function for the plan's readers.

#ifndef MATLOWER_CC_IR_FACTORIZATION_RECORDS_H_
#define MATLOWER_CC_IR_FACTORIZATION_RECORDS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cc/ir/linalg_ops.h"

namespace matlower {

struct FactorizationRecord {
  LinalgOp op;
  // Such as "X = solve of 6x6 for 1 right-hand side", with only the results
  // that are computed.
  std::string expression;
  std::string method;
  // How many items are done at once, one in each lane.
  int64_t items = 1;
  // An estimate, for all those items.
  int64_t cycles = 0;
  // 0 without a debug location.
  int64_t line = 0;
};

void AddFactorizationRecord(llvm::Function& function,
                            const FactorizationRecord& record);
bool HasFactorizationRecords(const llvm::Function& function);
// In the order in which they were added. Malformed ones are left out.
std::vector<FactorizationRecord> FactorizationRecords(
    const llvm::Function& function);
// Returns whether there were any.
bool DropFactorizationRecords(llvm::Function& function);

}  // namespace matlower

#endif  // MATLOWER_CC_IR_FACTORIZATION_RECORDS_H_
