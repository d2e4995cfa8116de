#include "session/training_session.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"

namespace gradlet {

TrainingSession::TrainingSession(Recipe recipe, const SessionOptions& options)
    : recipe_(std::move(recipe)), runtime_(options) {
  state().learningRate.setNumber(0, recipe_.learningRate);
  // It needs no feeds, so its errors and its memory need not wait for the first step.
  if (recipe_.optimize) recipe_.optimize->prepare(runtime_, {}, {});
}

Computation* TrainingSession::find(Graph graph) const {
  if (graph == Graph::Train) return recipe_.train.get();
  return (graph == Graph::Evaluate ? recipe_.evaluate : recipe_.predict).get();
}

Computation& TrainingSession::computation(Graph graph) const {
  if (Computation* found = find(graph)) return *found;
  fail(ErrorCode::Fail, recipe_.evaluate ? "The eval model has no output but its loss, and no prediction that enters it."
                                         : "This training session has no evalModel loaded.");
}

void TrainingSession::requireValues() const {
  if (state().checkpoint().isNominal) {
    fail(ErrorCode::Fail, "The checkpoint is nominal: it holds no values. Load all parameters, frozen ones too, first.");
  }
}

void TrainingSession::requireOptimizer() const {
  if (!recipe_.optimize) fail(ErrorCode::Fail, "This TrainingSession has no OptimizerModel loaded.");
}

void TrainingSession::requireBatch(Graph graph, Feeds feeds) const {
  requireValues();
  const std::vector<onnx::ValueInfo>& inputs = computation(graph).inputs();
  for (size_t i = 0; graph != Graph::Predict && i < std::min(feeds.size(), inputs.size()); ++i) {
    require(feeds[i].shape.empty() || feeds[i].shape[0] > 0, "The batch is empty: the input '", inputs[i].name,
            "' has shape ", feeds[i].shape, ".");
  }
}

void TrainingSession::trainStep(Feeds feeds, OutputAllocator allocateOutput) {
  requireBatch(Graph::Train, feeds);
  const std::array variant{static_cast<int64_t>(gradientMode_)};
  recipe_.train->run(runtime_, feeds, variant, allocateOutput);
  gradientMode_ = GradientMode::Accumulate;
  state().random.advance();
}

void TrainingSession::optimizerStep() {
  requireOptimizer();
  requireValues();
  int64_t& completedSteps = state().checkpoint().completedSteps;
  state().step.elements<int64_t>()[0] = completedSteps + 1;
  uint8_t isUpdated = 0;
  try {
    recipe_.optimize->run(runtime_, {}, {}, [&](size_t, DType, const Shape&) { return &isUpdated; });
  } catch (const Error& error) {
    for (const TrainingState::Entry& entry : state().entries()) entry.gradient.setToZero();
    resetGradientsLazily();
    fail(error.code(), error.what(), " No parameter was changed, and the gradients were discarded.");
  }
  if (isUpdated != 0) ++completedSteps;
}

void TrainingSession::step(Feeds feeds, OutputAllocator allocateOutput) {
  requireOptimizer();
  requireBatch(Graph::Train, feeds);
  // Compiling is what finds the statistics.
  const std::array variant{static_cast<int64_t>(gradientMode_)};
  recipe_.train->prepare(runtime_, feeds, variant);
  state().backUpStatistics();
  trainStep(feeds, allocateOutput);
  try {
    optimizerStep();
  } catch (...) {
    state().restoreStatistics();
    state().random.advance(-1);
    throw;
  }
  resetGradientsLazily();
}

void TrainingSession::evaluate(Graph graph, Feeds feeds, OutputAllocator allocateOutput) {
  requireBatch(graph, feeds);
  computation(graph).run(runtime_, feeds, {}, allocateOutput);
}

int64_t TrainingSession::flatSize(bool trainableOnly) const {
  int64_t size = 0;
  for (const TrainingState::Entry* entry : state().entries(trainableOnly)) size += entry->parameter->value.size();
  return size;
}

void TrainingSession::requireFlatBuffer(const TensorView& flat, bool trainableOnly) const {
  for (const TrainingState::Entry* entry : state().entries(trainableOnly)) {
    const Parameter& parameter = *entry->parameter;
    require(parameter.value.type() == DType::Float32, "The parameter '", parameter.name, "' has type ",
            parameter.value.type(), ", so it cannot be part of a float32 buffer. Copy parameters by name instead.");
  }
  require(flat.type == DType::Float32 && elementCount(flat.shape) == flatSize(trainableOnly), "The buffer must hold ",
          flatSize(trainableOnly), " float32 values, but it is ", flat.type, flat.shape, ".");
}

void TrainingSession::copyParametersTo(const TensorView& flat, bool trainableOnly) const {
  requireValues();
  requireFlatBuffer(flat, trainableOnly);
  auto* next = static_cast<std::byte*>(flat.data);
  for (const TrainingState::Entry* entry : state().entries(trainableOnly)) {
    entry->parameter->value.copyTo(next);
    next += entry->parameter->value.byteSize();
  }
}

void TrainingSession::copyParametersFrom(const TensorView& flat, bool trainableOnly) {
  if (trainableOnly) requireValues();
  requireFlatBuffer(flat, trainableOnly);
  const auto* next = static_cast<const std::byte*>(flat.data);
  for (const TrainingState::Entry* entry : state().entries(trainableOnly)) {
    entry->parameter->value.copyFrom(next);
    next += entry->parameter->value.byteSize();
  }
  state().checkpoint().isNominal = false;
}

Tensor TrainingSession::parameter(std::string_view name) const {
  requireValues();
  return state().at(name).parameter->value;
}

Tensor TrainingSession::gradient(std::string_view name) const {
  const Tensor& gradient = state().at(name).gradient;
  require(static_cast<bool>(gradient), "The parameter '", name, "' is frozen, so it has no gradient.");
  return gradient;
}

void TrainingSession::setParameters(std::span<const std::string> names, Feeds values) {
  std::unordered_set<std::string_view> distinct;
  for (size_t i = 0; i < names.size(); ++i) {
    const Tensor& target = state().at(names[i]).parameter->value;
    require(values[i].type == target.type() && std::ranges::equal(values[i].shape, target.shape()), "'", names[i], "' is ",
            target.type(), target.shape(), ", but the new value is ", values[i].type, values[i].shape, ".");
    distinct.insert(names[i]);
  }
  if (distinct.size() < state().entries().size()) requireValues();
  for (size_t i = 0; i < names.size(); ++i) state().at(names[i]).parameter->value.copyFrom(values[i].data);
  state().checkpoint().isNominal = false;
}

}  // namespace gradlet
