#include "runtime/probe.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/inputs.h"
#include "runtime/random_stream.h"

namespace gradlet {
namespace {

Shape guessShape(const onnx::ValueInfo& input, int64_t batchSize, int64_t size) {
  Shape shape;
  for (const onnx::Dimension& dimension : input.shape.value_or(std::vector<onnx::Dimension>())) {
    const bool isBatch = shape.empty() || dimension.size == kRowsInTurn;
    shape.push_back(dimension.size >= 0 ? dimension.size : (isBatch ? std::min(size, batchSize) : size));
  }
  return shape;
}

std::vector<TensorView> makeFeeds(const onnx::Model& model, const std::vector<Shape>& shapes,
                                  std::vector<Tensor>& feeds) {
  std::vector<TensorView> views;
  feeds.reserve(shapes.size());
  for (const onnx::ValueInfo& input : model.inputs)
    views.push_back(isOptional(input) ? TensorView() : feeds.emplace_back(input.type, shapes[views.size()]).view());
  return views;
}

/// Whether `targets` can be lowered when every open axis of size `given`, but for the first, has size `length`.
bool fitsAtLength(const onnx::Model& model, std::span<const std::string> targets, std::vector<Shape> shapes,
                  int64_t given, int64_t length) {
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Shape open = guessShape(model.inputs[i], 1, 0);
    for (size_t axis = 1; axis < std::min(open.size(), shapes[i].size()); ++axis) {
      if (open[axis] == 0 && shapes[i][axis] == given) shapes[i][axis] = length;
    }
  }
  try {
    Trial(model, std::move(shapes)).run(targets);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// The greatest length that fits, or 0 if being too long is not what is wrong with `given`.
int64_t findLongest(FunctionRef<bool(int64_t)> fits, int64_t given) {
  int64_t fitting = 2;
  if (given <= fitting || fits(given) || !fits(fitting)) return 0;
  for (int64_t failing = given; failing - fitting > 1;) {
    const int64_t middle = (fitting + failing) / 2;
    (fits(middle) ? fitting : failing) = middle;
  }
  // A model that wants a multiple of something has gaps below, and takes more above.
  return fits(fitting - 1) && !fits(2 * fitting) ? fitting : 0;
}

}  // namespace

Trial::Trial(const onnx::Model& model, std::vector<Shape> inputShapes)
    : shapes(std::move(inputShapes)),
      scope(runtime, makeFeeds(model, shapes, feeds)),
      lowering(model, scope.builder(), {.isEvaluation = true, .random = RandomStream().bind(scope)}) {
  // Axes are easier to follow through whole values.
  scope.builder().blocking() = ir::kNoBlocking;
}

ir::Values Trial::run(std::span<const std::string> targets) {
  return lowerOnFeeds(lowering, lowering.model().inputs, scope.feeds(), targets);
}

std::unique_ptr<Trial> findTrial(const onnx::Model& model, std::span<const std::string> targets,
                                 std::span<const std::optional<Shape>> knownInputs, int64_t batchSize) {
  std::string firstCause;
  std::vector<Shape> previous;
  // Short text, a small image, the usual image, the least, and a second of sound.
  for (const int64_t size : {8, 64, 224, 1, 16000}) {
    try {
      std::vector<Shape> shapes;
      bool fitsInMemory = true;
      for (const onnx::ValueInfo& input : model.inputs) {
        const Shape guess = guessShape(input, batchSize, size);
        fitsInMemory = fitsInMemory && elementCount(guess) <= elementCount(guessShape(input, 1, 1)) << 18;
        shapes.push_back(shapes.size() < knownInputs.size() ? knownInputs[shapes.size()].value_or(guess) : guess);
      }
      if (!fitsInMemory || (!firstCause.empty() && shapes == previous)) continue;
      previous = shapes;
      auto trial = std::make_unique<Trial>(model, std::move(shapes));
      trial->run(targets);
      return trial;
    } catch (const Error& error) {
      if (firstCause.empty()) firstCause = error.what();
    }
  }
  fail(ErrorCode::InvalidArgument, "Cannot tell the shape of ", quotedList(targets),
       " from the shapes that the model's inputs declare. At one guess: ", firstCause);
}

Probed probeValue(const onnx::Model& model, const std::string& name,
                  std::span<const std::optional<Shape>> knownInputs) {
  // The batch has two examples, since a Squeeze may drop an axis of one.
  const std::unique_ptr<Trial> trial = findTrial(model, std::span(&name, 1), knownInputs);
  const ir::Value value = trial->lowering.value(name);
  return {value.type(), value.shape()};
}

void failIfTooLong(const onnx::Model& model, std::span<const std::string> targets,
                   std::span<const onnx::ValueInfo> inputs, const ir::Values& feeds) {
  // The search lowers the model a dozen times, which a graph that has met one of the engine's limits is too large for.
  constexpr size_t kLargestSearched = 1 << 16;
  if (feeds.empty() || feeds[0].builder().graph().nodes.size() > kLargestSearched) return;
  std::vector<Shape> shapes;
  for (const onnx::ValueInfo& input : model.inputs) {
    const size_t index = std::ranges::find(inputs, input.name, &onnx::ValueInfo::name) - inputs.begin();
    const bool isFilled =
        index < inputs.size() && feeds[index].type() == DType::Undefined && fillsItself(input, inputs);
    const size_t like = isFilled ? tokensIndexIn(inputs) : index;
    shapes.push_back(like < inputs.size() ? feeds[like].shape() : guessShape(input, 1, 1));
    if (isFilled) shapes.back().resize(2, 1);
  }
  Ints tried;
  for (size_t i = 0; i < shapes.size(); ++i) {
    // Tokens are on axis 1.
    const Shape open = guessShape(model.inputs[i], 1, 0);
    if (open.size() < 2 || shapes[i].size() < 2 || open[1] != 0 || std::ranges::count(tried, shapes[i][1]) > 0)
      continue;
    const int64_t given = tried.emplace_back(shapes[i][1]);
    const int64_t longest =
        findLongest([&](int64_t length) { return fitsAtLength(model, targets, shapes, given, length); }, given);
    require(longest == 0, "The input '", model.inputs[i].name, "' has length ", given, ", but the model takes at most ",
            longest, ". Cut it to that length, or split it.");
  }
}

}  // namespace gradlet
