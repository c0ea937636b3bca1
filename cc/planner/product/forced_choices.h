// Obeys the attributes by which a function forces choices on its products.
// cc/plan/choices.h has their form.

#ifndef MATLOWER_CC_PLANNER_PRODUCT_FORCED_CHOICES_H_
#define MATLOWER_CC_PLANNER_PRODUCT_FORCED_CHOICES_H_

#include <optional>

#include "absl/status/status.h"
#include "cc/plan/plan.h"

namespace matlower {

// Fills in `plan.product_numbers`.
void NumberProducts(Plan& plan);

// The form that `call` is to have, if one is forced.
std::optional<Form> ForcedForm(const Plan& plan, const MatrixMultiply& call);

// If a kernel is forced on `step`'s product, chooses the fastest alternative
// whose name has all of the given words. Where there is none, or the product
// could not take its forced form, returns an InvalidArgument error that says
// why.
absl::Status ForceKernel(const Plan& plan, Step& step);

// Fails if a choice is forced on a product that no step computes.
absl::Status CheckForcedProductsExist(const Plan& plan);

}  // namespace matlower

#endif  // MATLOWER_CC_PLANNER_PRODUCT_FORCED_CHOICES_H_
