// Puts a plan into words, for remarks, printouts and the explorer alike.

#ifndef MATLOWER_CC_REPORT_DESCRIBER_H_
#define MATLOWER_CC_REPORT_DESCRIBER_H_

#include <string>
#include <vector>

#include "cc/plan/plan.h"
#include "llvm/IR/ModuleSlotTracker.h"

namespace matlower {

// Something that held a step back, with its cure.
struct MissedRemark {
  const char* name;
  std::string text;
};

class Describer {
 public:
  // `row_major` swaps rows with columns and left with right, as the source has
  // them.
  explicit Describer(const Plan& plan, bool row_major = false);

  // Returns the name that the IR gives it, such as "%a" or "%7".
  std::string Name(const llvm::Value& value);
  // What a user would call it: "*a" for memory behind a parameter, else `Name`.
  std::string Name(const Matrix& matrix);
  // "*c[4x4] = *a[4x3] @ *b[4x3]^T + %q[4x4]"
  std::string Expression(const Step& step);
  // "AVX2 fma kernel, 8x5 block in 10 registers, left operand packed"
  std::string Method(const Step& step) const;
  std::vector<MissedRemark> MissedRemarks(const Step& step);

 private:
  std::string ShapeText(Shape shape) const;
  std::string AccessText(const Access& access, Shape shape) const;
  std::string ProductMethod(const Step& step) const;
  std::string Term(const Step& step, int index, bool nested);
  std::string Operand(const Node& node);
  std::string PointerName(const Matrix& place);

  const Plan& plan_;
  bool row_major_;
  llvm::ModuleSlotTracker slots_;
};

std::string TypeText(const llvm::Type& type);
const char* HomeName(Home home);

}  // namespace matlower

#endif  // MATLOWER_CC_REPORT_DESCRIBER_H_
