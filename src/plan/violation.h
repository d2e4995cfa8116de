// The error for a failed check, whichever back end found it.
#pragma once

#include <cmath>

#include "base/error.h"
#include "plan/plan.h"

namespace gradlet::plan {

/// It keeps what the check found, so that a session can look for that in the feeds.
struct Violation : Error {
  Violation(const Check& failed, Index where, Scalar what, std::string message)
      : Error(isFloat(failed.type) ? ErrorCode::Fail : ErrorCode::InvalidArgument, std::move(message)),
        check(failed),
        position(where),
        found(what) {}

  Check check;
  Index position;
  Scalar found;
};

[[noreturn]] inline void reportViolation(const Check& check, Index position, Scalar found) {
  // The sign of a NaN means nothing, and differs between processors.
  if (isFloat(check.type) && std::isnan(found.real)) found.real = NAN;
  const std::string shown = isFloat(check.type) ? text(found.real) : text(found.integer);
  throw Violation(check, position, found, text(check.message, ", but element ", position, " is ", shown, "."));
}

}  // namespace gradlet::plan
