#include "support.h"

#include <hwy/targets.h>

#include <cmath>
#include <filesystem>
#include <fstream>

#include "cpu/simd/routines.h"
#include "runtime/scope.h"

namespace gradlet::testing {

Tensor Random::tensor(const Shape& shape, double low, double high) {
  Tensor result(DType::Float32, shape);
  for (float& value : result.elements<float>())
    value = static_cast<float>(low + (high - low) * static_cast<double>(next() >> 11) * 0x1p-53);
  return result;
}

Run compileAndRun(const Tensors& inputs, const Definition& define, compile::Options options) {
  Runtime runtime;
  std::vector<TensorView> views;
  for (const Tensor& input : inputs) views.push_back(input.view());
  Scope scope(runtime, views);
  Run result;
  for (const ir::Value output : define(scope.feeds())) {
    result.outputs.emplace_back(output.type(), output.shape());
    scope.builder().assign(scope.state(result.outputs.back()), output);
  }
  result.plan = compile::compile(scope.builder().graph(), options);
  cpu::Executor().run(result.plan, scope.takeBindings().slots);
  return result;
}

Tensor converted(const Tensor& tensor, DType type) {
  Tensor result(type, tensor.shape());
  for (int64_t i = 0; i < tensor.size(); ++i) result.setNumber(i, tensor.number(i));
  return result;
}

Tensor floats(const std::vector<double>& values, Shape shape) {
  if (shape.empty()) shape = {std::ssize(values)};
  return converted(Tensor::fromBytes(DType::Float64, shape, std::as_bytes(std::span(values))), DType::Float32);
}

double difference(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return INFINITY;
  double largest = 0;
  for (int64_t i = 0; i < actual.size(); ++i) {
    const double a = actual.number(i);
    const double b = expected.number(i);
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (!std::isfinite(a) || !std::isfinite(b)) return INFINITY;
    largest = std::max(largest, std::abs(a - b) / std::max(1.0, std::abs(b)));
  }
  return largest;
}

void forEachInstructionSet(const std::function<void()>& test) {
#ifdef __EMSCRIPTEN__
  test();
#else
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    const std::string instructionSet = cpu::bestRoutines().name;
    CAPTURE(instructionSet);
    CHECK(instructionSet == hwy::TargetName(target));
    test();
  }
  hwy::SetSupportedTargetsForTest(0);
#endif
}

std::string errorOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

std::vector<std::byte> readFixture(const std::string& path) {
  const std::string fullPath = "tests/fixtures/" + path;
  std::vector<std::byte> bytes(std::filesystem::file_size(fullPath));
  std::ifstream(fullPath, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
  return bytes;
}

}  // namespace gradlet::testing
