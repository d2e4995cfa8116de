// Runs plans on the CPU, all in one arena.
#pragma once

#include "cpu/finite_results.h"
#include "plan/plan.h"

namespace gradlet::cpu {

class Executor {
 public:
  /// Makes room for `plan`, so that running it allocates nothing. The arena holds nothing between runs.
  void reserve(const plan::Plan& plan);

  /// `slots` holds the memory of each of the graph's inputs. A failed check throws, with no slot written.
  /// If `stepSeconds` is given, each step's time is added to its entry.
  void run(const plan::Plan& plan, std::span<std::byte* const> slots, std::span<double> stepSeconds = {});

  uint64_t arenaSize() const { return arenaSize_; }
  FiniteResults& finiteResults() { return finiteResults_; }

 private:
  FiniteResults finiteResults_;
  std::shared_ptr<std::byte> arena_;
  uint64_t arenaSize_ = 0;
  std::vector<std::byte*> buffers_;
};

}  // namespace gradlet::cpu
