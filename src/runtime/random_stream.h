// The source of a graph's random numbers: a seed, and a count of the runs so far.
#pragma once

#include <chrono>

#include "base/random.h"
#include "lower/lowering.h"
#include "runtime/scope.h"

namespace gradlet {

class RandomStream {
 public:
  /// Seeded from the clock.
  RandomStream() {
    moveTo(std::chrono::system_clock::now().time_since_epoch().count() ^
               static_cast<int64_t>(reinterpret_cast<uintptr_t>(this) << 8),
           0);
  }

  /// Plans read it as state.
  lower::Randomness bind(Scope& scope) const { return {scope.state(key_), scope.state(runCount_)}; }
  int64_t seed() const { return seed_; }
  int64_t position() const { return position_; }

  void moveTo(int64_t seed, int64_t position) {
    seed_ = seed;
    position_ = position;
    key_.elements<uint64_t>()[0] = scrambleKey(scrambleKey(seed) + position);
    runCount_.elements<int64_t>()[0] = position;
  }

  void advance(int64_t runs = 1) { moveTo(seed_, static_cast<int64_t>(static_cast<uint64_t>(position_) + runs)); }

 private:
  Tensor key_{DType::Int64, {}};
  Tensor runCount_{DType::Int64, {}};
  int64_t seed_ = 0;
  int64_t position_ = 0;
};

}  // namespace gradlet
