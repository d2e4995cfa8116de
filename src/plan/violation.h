// The error for a failed check, whichever back end found it.
#pragma once

#include <cmath>

#include "base/error.h"
#include "plan/plan.h"

namespace gradlet::plan {

[[noreturn]] inline void reportViolation(const Check& check, Index position, Scalar found) {
  // The sign of a NaN means nothing, and differs between processors.
  if (isFloat(check.type) && std::isnan(found.real)) found.real = NAN;
  if (isFloat(check.type)) fail(ErrorCode::Fail, check.message, ", but element ", position, " is ", found.real, ".");
  fail(ErrorCode::InvalidArgument, check.message, ", but element ", position, " is ", found.integer, ".");
}

}  // namespace gradlet::plan
