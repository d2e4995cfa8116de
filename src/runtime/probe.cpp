#include "runtime/probe.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/inputs.h"
#include "runtime/random_stream.h"

namespace gradlet {
namespace {

/// The batch has two examples, since a Squeeze may drop an axis of one.
Shape guessShape(const onnx::ValueInfo& input, int64_t size) {
  Shape shape;
  for (const onnx::Dimension& dimension : input.shape.value_or(std::vector<onnx::Dimension>()))
    shape.push_back(dimension.size >= 0 ? dimension.size : (shape.empty() ? std::min<int64_t>(size, 2) : size));
  return shape;
}

Probed probeAt(const onnx::Model& model, const std::string& name, std::span<const std::optional<Shape>> knownInputs,
               int64_t size) {
  std::vector<Tensor> feeds;
  std::vector<TensorView> views;
  feeds.reserve(model.inputs.size());
  for (const onnx::ValueInfo& input : model.inputs) {
    const size_t index = views.size();
    const Shape shape =
        (index < knownInputs.size() ? knownInputs[index] : std::nullopt).value_or(guessShape(input, size));
    views.push_back(isOptional(input) ? TensorView() : feeds.emplace_back(input.type, shape).view());
  }
  Runtime runtime;
  Scope scope(runtime, views);
  lower::Lowering lowering(model, scope.builder(), {.isEvaluation = true, .random = RandomStream().bind(scope)});
  defineInputs(lowering, model.inputs, scope.feeds());
  const ir::Value value = lowering.run(std::span(&name, 1))[0];
  return {value.type(), value.shape()};
}

}  // namespace

Probed probeValue(const onnx::Model& model, const std::string& name,
                  std::span<const std::optional<Shape>> knownInputs) {
  std::string firstCause;
  // Short text, a small image, the usual image, the least, and a second of sound.
  for (const int64_t size : {8, 64, 224, 1, 16000}) {
    try {
      const bool fitsInMemory = std::ranges::all_of(model.inputs, [&](const onnx::ValueInfo& input) {
        return size == 1 || elementCount(guessShape(input, size)) <= elementCount(guessShape(input, 1)) << 18;
      });
      if (fitsInMemory) return probeAt(model, name, knownInputs, size);
    } catch (const Error& error) {
      if (firstCause.empty()) firstCause = error.what();
    }
  }
  fail(ErrorCode::InvalidArgument, "Cannot tell the shape of '", name,
       "' from the shapes that the model's inputs declare. At one guess: ", firstCause);
}

}  // namespace gradlet
