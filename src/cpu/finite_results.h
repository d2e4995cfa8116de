// Spares a check the reading of a large result, where the small operands that it came from prove it finite.
// With a small batch, that is so for the gradients of most weights.
#pragma once

#include <unordered_map>

#include "cpu/kernels.h"

namespace gradlet::cpu {

/// A proof holds for the next run only. That run's checks come before its writes, so they see what was proven.
class FiniteResults {
 public:
  /// Only memory that is watched gets proofs. It must stay where it is, and fill a slot.
  void watch(const std::byte* memory) { provenIn_[memory] = kNever; }
  void unwatch(const std::byte* memory) { provenIn_.erase(memory); }

  /// Before each run, and whenever something other than a plan writes to watched memory.
  void advance() { ++run_; }
  /// After the step has run.
  void note(const plan::MatMul& step, const Context& context);
  void note(const plan::Scatter& step, const Context& context);
  bool covers(const plan::Check& step, const Context& context) const;

 private:
  struct Range {
    plan::Location start;
    Index count;
  };

  /// Each of the result's elements is a sum of products of at most two of the operands' elements.
  void prove(Range result, std::initializer_list<Range> operands, const Context& context);

  static constexpr int64_t kNever = -1;
  std::unordered_map<const std::byte*, int64_t> provenIn_;
  int64_t run_ = 1;
};

}  // namespace gradlet::cpu
