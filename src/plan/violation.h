// The error for a failed check, whichever back end found it.
#pragma once

#include "base/error.h"
#include "plan/plan.h"

namespace gradlet::plan {

[[noreturn]] inline void reportViolation(const Check& check, Index position, Scalar found) {
  if (isFloat(check.type)) fail(ErrorCode::Fail, check.message, ", but element ", position, " is ", found.real, ".");
  fail(ErrorCode::InvalidArgument, check.message, ", but element ", position, " is ", found.integer, ".");
}

}  // namespace gradlet::plan
