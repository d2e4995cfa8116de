// The time and the memory of each step of each plan, by the ONNX node that the step came from.
#pragma once

#include <map>

#include "base/json.h"
#include "format/model.h"
#include "plan/plan.h"

namespace gradlet {

class Profile {
 public:
  /// Returns the totals that this run of `plan` should add its steps' seconds to.
  std::span<double> countRun(const plan::Plan& plan, std::string_view computation, const onnx::Model* model);

  /// An array of ProfileEntry in js/src/types/profile.ts, in execution order.
  std::string toJson() const;

 private:
  struct PlanRecord {
    std::vector<Json> labels;  // each step's JSON members that never change
    std::vector<double> seconds;
    int64_t calls = 0;
  };

  /// Keyed by what the steps are, so that a plan which is evicted and compiled again keeps its totals.
  std::map<std::string, PlanRecord> records_;
};

}  // namespace gradlet
