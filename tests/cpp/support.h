// Builds and runs small graphs for the tests.
#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <string>

#include "base/error.h"
#include "base/random.h"
#include "compile/compile.h"
#include "ir/ops.h"

namespace gradlet::testing {

using Tensors = std::vector<Tensor>;
using Definition = std::function<ir::Values(const ir::Values& inputs)>;

/// The same numbers on every platform, which the standard distributions do not promise.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(scrambleKey(seed)) {}

  /// From `low` to `high`, both included.
  int64_t integer(int64_t low, int64_t high) { return low + static_cast<int64_t>(next() % (high - low + 1)); }
  Tensor tensor(const Shape& shape, double low = -1, double high = 1);

  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[integer(0, std::ssize(choices) - 1)];
  }

 private:
  uint64_t next() { return scrambleKey(state_++); }

  uint64_t state_;
};

struct Run {
  Tensors outputs;
  plan::Plan plan;
};

Run compileAndRun(const Tensors& inputs, const Definition& define, compile::Options options = {});
inline Tensors run(const Tensors& inputs, const Definition& define) { return compileAndRun(inputs, define).outputs; }

Tensor converted(const Tensor& tensor, DType type);
Tensor floats(const std::vector<double>& values, Shape shape = {});

/// The largest difference, relative to max(1, |expected|). Infinite if shapes or special values differ.
double difference(const Tensor& actual, const Tensor& expected);

/// Runs `test` once for each instruction set that this machine can run.
void forEachInstructionSet(const std::function<void()>& test);

/// The message of the Error that `action` throws; empty if it throws none.
std::string errorOf(const std::function<void()>& action);

/// A file under tests/fixtures.
std::vector<std::byte> readFixture(const std::string& path);

}  // namespace gradlet::testing
