// Puts a plan into words, for remarks, printouts and the explorer alike.

#ifndef MATLOWER_CC_REPORT_DESCRIBER_H_
#define MATLOWER_CC_REPORT_DESCRIBER_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "cc/ir/front.h"
#include "cc/plan/plan.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/IR/ModuleSlotTracker.h"

namespace matlower {

// Something that held a step back, with its cure.
struct MissedRemark {
  const char* name;
  std::string text;
};

// A step's formula for one block of rows i and columns j, as in
// `result` = `value`, where "sum" is `start` plus `lhs` * `rhs` for each k.
struct BlockFormula {
  std::string result;
  std::string value;
  std::string start = "0";
  std::string lhs;
  std::string rhs;
};

// A plan is column-major, and may compute a product as its transpose. All that
// is said here has the source's names and is the source's way round.
class Describer {
 public:
  // `row_major` is the layout of the IR outside the pipeline.
  explicit Describer(const Plan& plan, bool row_major = false);

  // The source's name for it, or else the IR's, such as "%a" or "%7".
  std::string Name(const llvm::Value& value);
  // In IR, and with C's matrix types, the memory behind a pointer is "*a".
  std::string Name(const Matrix& matrix);
  // "*c[4x4] = *a[4x3] @ *b[4x3]^T + %q[4x4]"
  std::string Expression(const Step& step);
  BlockFormula Formula(const Step& step);
  // "AVX2 fma kernel, 8x5 block in 10 registers, left operand packed"
  std::string Method(const Step& step) const;
  std::vector<MissedRemark> MissedRemarks(const Step& step);

  // Whether the step's rows are the source's columns, and its left operand the
  // source's right one.
  bool IsFlipped(const Step& step) const;
  // A shape of the step's, such as its block, as the source has it.
  Shape Oriented(const Step& step, Shape shape) const;
  std::string ShapeText(const Step& step, Shape shape) const;
  Shape ShapeOf(const Matrix& matrix) const;

 private:
  bool ComputesTranspose(const Step& step) const {
    return transposed_steps_.contains(&step);
  }
  bool ReadsBetterTransposed(const Step& step);
  std::string Transposed(std::string name) const;
  bool IsDereferenced(const llvm::Value& pointer, llvm::StringRef name) const;
  std::string ValueName(const Matrix& matrix);
  std::string Place(const Step& step, const Matrix& matrix, Access access,
                    const char* subscript);
  std::string ProductMethod(const Step& step) const;
  // With a `subscript`, operands have that in place of their shapes.
  std::string Term(const Step& step, int index, bool nested,
                   const char* subscript);
  // An input is only named if it has more than `own_uses`.
  std::string InputTerm(const Step& step, const Node& node, size_t position,
                        unsigned own_uses, bool nested, const char* subscript);
  // "max(a, b)", if the node's selects come to that.
  std::optional<std::string> ExtremeTerm(const Step& step, const Node& node,
                                         const char* subscript);
  // Node 0's term, and then those of the shared values that it only names.
  std::string Value(const Step& step, const char* subscript);
  std::string Operand(const Step& step, const Node& node,
                      const char* subscript);
  const Node& SourceOperand(const Step& step, Role role) const;
  std::string PointerName(const llvm::Value& pointer);

  const Plan& plan_;
  Front front_;
  bool row_major_;
  llvm::ModuleSlotTracker slots_;
  // The node of each value that the present formula has named.
  llvm::MapVector<const llvm::Value*, int> shared_terms_;
  llvm::DenseSet<const Step*> transposed_steps_;
  // These are copies of their values, turned round for a kernel.
  llvm::DenseSet<const Matrix*> transposed_copies_;
};

// A fence only limits what LLVM may re-bracket, so formulas leave it out.
bool IsFence(const llvm::Value& value);

std::string TypeText(const llvm::Type& type);
const char* HomeName(Home home);

}  // namespace matlower

#endif  // MATLOWER_CC_REPORT_DESCRIBER_H_
