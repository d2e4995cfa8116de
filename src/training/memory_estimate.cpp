#include "training/memory_estimate.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "base/error.h"

namespace gradlet {
namespace {

using KnownShapes = std::vector<std::optional<Shape>>;

/// An open size is that of the same name in a known input, or else that of the same axis in one of the same rank, as a
/// mask's is.
Shape completeShape(const onnx::ValueInfo& input, std::span<const onnx::ValueInfo> inputs, const KnownShapes& known) {
  if (!input.shape)
    fail(ErrorCode::InvalidArgument, "Give the dims of the input '", input.name, "', since the model declares none.");
  const std::vector<onnx::Dimension>& dimensions = *input.shape;
  Shape shape;
  for (const onnx::Dimension& dimension : dimensions) {
    int64_t named = -1;
    int64_t alike = -1;
    for (size_t i = known.size(); i-- > 0;) {
      const Shape other = known[i].value_or(Shape());
      const std::optional<std::vector<onnx::Dimension>>& declared = inputs[i].shape;
      if (other.size() == dimensions.size() || (shape.empty() && !other.empty())) alike = other[shape.size()];
      for (size_t axis = 0; declared && axis < std::min(declared->size(), other.size()); ++axis) {
        if (!dimension.symbol.empty() && (*declared)[axis].symbol == dimension.symbol) named = other[axis];
      }
    }
    shape.push_back(dimension.size >= 0 ? dimension.size : (named >= 0 ? named : alike));
    require(shape.back() >= 0, "Give the dims of the input '", input.name, "', since the model leaves them open.");
  }
  return shape;
}

uint64_t workingBytesOf(TrainingSession& session, KnownShapes shapes) {
  const Computation& train = session.computation(TrainingSession::Graph::Train);
  const std::vector<onnx::ValueInfo>& inputs = train.inputs();
  const size_t required = train.requiredInputCount();
  const KnownShapes given = shapes;
  for (size_t i = 0; i < required; ++i) {
    if (!shapes[i] && inputs[i].type != DType::Undefined) shapes[i] = completeShape(inputs[i], inputs, given);
  }
  const std::vector<onnx::ValueInfo> forms = session.describeFeeds(TrainingSession::Graph::Train, shapes);
  std::vector<TensorView> feeds(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    DType type = inputs[i].type;
    const std::optional<Shape>& asked = given[i];
    std::optional<Shape>& shape = shapes[i];
    // Of the forms that a loss's feed may have, the first is taken unless its given rank chooses another.
    for (const onnx::ValueInfo& form : forms) {
      if (form.name != inputs[i].name) continue;
      const bool isChosen = asked && form.shape && form.shape->size() == asked->size();
      if (type == DType::Undefined || isChosen) type = form.type;
      if (!shape) shape = completeShape(form, inputs, given);
      if (isChosen) break;
    }
    if (shape) feeds[i] = {type, *shape};
  }
  return train.workingBytes(session.runtime(), feeds,
                            std::array{static_cast<int64_t>(GradientMode::Overwrite), int64_t{0}});
}

}  // namespace

Json estimateMemory(TrainingSession& session, KnownShapes knownShapes) {
  const uint64_t working = workingBytesOf(session, std::move(knownShapes));
  uint64_t weights = 0;
  uint64_t gradients = 0;
  uint64_t optimizer = 0;
  std::unordered_set<const void*> counted;
  const auto count = [&](const Tensor& tensor) {
    weights += counted.insert(tensor.id()).second ? tensor.byteSize() : 0;
  };
  for (const TrainingState::Entry& entry : session.state().entries()) {
    count(entry.parameter->value);
    gradients += entry.gradient.byteSize();
    optimizer += entry.anchor.byteSize();
    for (const Tensor& moment : entry.parameter->moments) optimizer += moment.byteSize();
  }
  // Quantized weights and tables are not parameters.
  for (const onnx::Initializer& initializer : session.computation(TrainingSession::Graph::Train).model().initializers)
    count(initializer.value);
  return Json::object({{"weights", weights},
                       {"gradients", gradients},
                       {"optimizer", optimizer},
                       {"working", working},
                       {"total", weights + gradients + optimizer + working}});
}

}  // namespace gradlet
