#include "training/training_session.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "ir/ops.h"
#include "training/export.h"

namespace gradlet {
namespace {

void copyAllOrNone(Runtime& runtime, std::span<const std::string> names, Feeds values,
                   FunctionRef<Tensor(std::string_view)> targetOf) {
  std::vector<Tensor> targets;
  for (size_t i = 0; i < names.size(); ++i) {
    const Tensor& target = targets.emplace_back(targetOf(names[i]));
    require(values[i].type == target.type() && std::ranges::equal(values[i].shape, target.shape()), "'", names[i],
            "' is ", target.type(), target.shape(), ", but the new value is ", values[i].type, values[i].shape, ".");
  }
  for (size_t i = 0; i < names.size(); ++i) {
    targets[i].copyFrom(values[i].data);
    runtime.noteChanged(targets[i]);
  }
}

/// A batch of one would broadcast against a larger one, and train on the wrong pairs. Other sizes that disagree fail
/// where they meet, if they do: exporters also give one name to sizes that are unrelated.
void requireSameBatchSize(std::span<const onnx::ValueInfo> inputs, Feeds feeds) {
  const size_t count = std::min(feeds.size(), inputs.size());
  const auto batchName = [&](size_t i) -> std::string_view {
    const auto& declared = inputs[i].shape;
    if (feeds[i].shape.empty() || !declared || declared->empty()) return {};
    return declared->front().symbol;
  };
  for (size_t one = 0; one < count; ++one) {
    if (batchName(one).empty() || feeds[one].shape[0] != 1) continue;
    for (size_t other = 0; other < count; ++other) {
      require(batchName(other) != batchName(one) || feeds[other].shape[0] == 1, "The batch sizes disagree: the input '",
              inputs[one].name, "' has shape ", feeds[one].shape, ", and '", inputs[other].name, "' has ",
              feeds[other].shape, ".");
    }
  }
}

}  // namespace

TrainingSession::TrainingSession(Recipe recipe, const SessionOptions& options)
    : runtime_(options),
      recipe_(std::move(recipe)),
      scaleGradients_("optimizer", nullptr, {}, {}, [this](Scope& scope, Variant) {
        for (const TrainingState::Entry* entry : state().entries(true)) {
          const ir::Value gradient = scope.state(entry->gradient);
          scope.builder().assign(gradient, gradient * scope.state(gradientFactor_));
        }
        return ir::Values();
      }) {
  askedSchedule_ = state().schedule;
  resumeProgress(state(), state().checkpoint());
  state().prepareOptimizerStep();
  for (const TrainingState::Entry* entry : state().entries(true)) runtime_.expectChecks(entry->gradient);
  // It needs no feeds, so its errors and its memory need not wait for the first step.
  if (recipe_.optimize) recipe_.optimize->prepare(runtime_, {}, state().optimizerVariant());
}

Computation* TrainingSession::find(Graph graph) const {
  if (graph == Graph::Train) return recipe_.train.get();
  return (graph == Graph::Evaluate ? recipe_.evaluate : recipe_.predict).get();
}

Computation& TrainingSession::computation(Graph graph) const {
  if (Computation* found = find(graph)) return *found;
  fail(ErrorCode::Fail, recipe_.evaluate
                            ? "The eval model has no output but its loss, and no prediction that enters it."
                            : "This training session has no evalModel loaded.");
}

void TrainingSession::requireValues() const {
  if (state().checkpoint().isNominal) {
    fail(ErrorCode::Fail,
         "The checkpoint is nominal: it holds no values. Load all parameters, frozen ones too, first.");
  }
}

void TrainingSession::requireOptimizer() const {
  if (!recipe_.optimize) fail(ErrorCode::Fail, "This TrainingSession has no OptimizerModel loaded.");
}

void TrainingSession::prepareOptimizer() {
  requireOptimizer();
  recipe_.optimize->prepare(runtime_, {}, state().optimizerVariant());
}

void TrainingSession::requireBatch(Graph graph, Feeds feeds) const {
  requireValues();
  const std::vector<onnx::ValueInfo>& inputs = computation(graph).inputs();
  for (size_t i = 0; graph != Graph::Predict && i < std::min(feeds.size(), inputs.size()); ++i) {
    const std::optional<std::vector<onnx::Dimension>>& declared = inputs[i].shape;
    if (declared && !declared->empty() && declared->front().size == 0) continue;
    require(feeds[i].shape.empty() || feeds[i].shape[0] > 0, "The batch is empty: the input '", inputs[i].name,
            "' has shape ", feeds[i].shape, ".");
  }
  requireSameBatchSize(inputs, feeds);
}

void TrainingSession::call(FunctionRef<void()> work) {
  TrainingState& live = state();
  const GradientMode mode = gradientMode_;
  const int64_t steps = live.checkpoint().completedSteps;
  const int64_t position = live.random.position();
  const int64_t evaluationPosition = live.evaluationRandom.position();
  runtime_.call(work, [&] {
    gradientMode_ = mode;
    live.checkpoint().completedSteps = steps;
    live.random.moveTo(live.random.seed(), position);
    live.evaluationRandom.moveTo(live.evaluationRandom.seed(), evaluationPosition);
  });
}

void TrainingSession::trainStep(Feeds feeds, OutputAllocator allocateOutput) {
  prepareTrainStep(feeds);
  runPreparedTrainStep(allocateOutput);
}

void TrainingSession::prepareTrainStep(Feeds feeds, bool isPart) {
  requireBatch(Graph::Train, feeds);
  recipe_.train->prepare(runtime_, feeds, std::array{static_cast<int64_t>(gradientMode_), int64_t{isPart ? 1 : 0}});
}

void TrainingSession::discardGradients() {
  for (const TrainingState::Entry& entry : state().entries()) runtime_.setToZero(entry.gradient);
  resetGradientsLazily();
}

void TrainingSession::runPreparedTrainStep(OutputAllocator allocateOutput) {
  recipe_.train->runPrepared(runtime_, allocateOutput);
  gradientMode_ = GradientMode::Accumulate;
  state().random.advance();
}

void TrainingSession::optimizerStep() {
  requireOptimizer();
  requireValues();
  state().prepareOptimizerStep();
  uint8_t isUpdated = 0;
  try {
    recipe_.optimize->run(runtime_, {}, state().optimizerVariant(),
                          [&](size_t, DType, const Shape&) { return &isUpdated; });
  } catch (Error& error) {
    discardGradients();
    // Assigning keeps the error's class, and with it what a failed check found.
    error = Error(error.code(), text(error.what(), " No parameter was changed, and the gradients were discarded."));
    throw;
  }
  if (state().schedule.hasEndedAfter(state().checkpoint().completedSteps) &&
      !std::exchange(hasWarnedOfSchedule_, true)) {
    runtime_.log().write(LogLevel::Warning, "The schedule has ended after its ", state().schedule.totalSteps,
                         " steps, so the learning rate is 0 and further steps change no weight. Raise its totalSteps.");
  }
  if (isUpdated != 0) ++state().checkpoint().completedSteps;
}

void TrainingSession::step(Feeds feeds, OutputAllocator allocateOutput) {
  prepareOptimizer();
  // Compiling is what finds the statistics.
  prepareTrainStep(feeds);
  state().backUpStatistics(runtime_);
  runPreparedTrainStep(allocateOutput);
  try {
    optimizerStep();
  } catch (...) {
    state().restoreStatistics(runtime_);
    state().random.advance(-1);
    throw;
  }
  resetGradientsLazily();
}

void TrainingSession::evaluate(Graph graph, Feeds feeds, OutputAllocator allocateOutput) {
  requireBatch(graph, feeds);
  computation(graph).run(runtime_, feeds, {}, allocateOutput);
  state().evaluationRandom.advance();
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

void TrainingSession::copyParametersTo(const TensorView& flat, bool trainableOnly) {
  requireValues();
  requireFlatBuffer(flat, trainableOnly);
  runtime_.fetch(state().tensors(trainableOnly, false));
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
    runtime_.noteChanged(entry->parameter->value);
    entry->parameter->hasChanged = true;
    next += entry->parameter->value.byteSize();
  }
  state().checkpoint().isNominal = false;
}

Tensor TrainingSession::parameter(std::string_view name) {
  requireValues();
  const Tensor& value = state().at(name).parameter->value;
  runtime_.fetch(std::span(&value, 1));
  return value;
}

Tensor TrainingSession::gradient(std::string_view name) {
  Tensor buffer = gradientBuffer(name);
  runtime_.fetch(std::span(&buffer, 1));
  runtime_.noteShared(buffer);
  return buffer;
}

Tensor TrainingSession::gradientBuffer(std::string_view name) const {
  const Tensor& gradient = state().at(name).gradient;
  require(static_cast<bool>(gradient), "The parameter '", name, "' is frozen, so it has no gradient.");
  return gradient;
}

void TrainingSession::setParameters(std::span<const std::string> names, Feeds values) {
  if (std::unordered_set<std::string_view>(names.begin(), names.end()).size() < state().entries().size())
    requireValues();
  copyAllOrNone(runtime_, names, values, [&](std::string_view name) { return state().at(name).parameter->value; });
  for (const std::string& name : names) state().at(name).parameter->hasChanged = true;
  state().checkpoint().isNominal = false;
}

void TrainingSession::setGradients(std::span<const std::string> names, Feeds values) {
  copyAllOrNone(runtime_, names, values, [&](std::string_view name) { return gradientBuffer(name); });
}

void TrainingSession::setProximalTerm(double strength) {
  requireValues();
  state().setProximalTerm(runtime_, strength);
}

void TrainingSession::setProperty(std::string_view name, Property value) {
  require(!name.empty() && !name.starts_with(kOwnPropertyPrefix), "A property's name must not be empty or start with '",
          kOwnPropertyPrefix, "', but it is '", name, "'.");
  state().checkpoint().properties[std::string(name)] = std::move(value);
}

Tensor TrainingSession::save(SaveOptions options) {
  requireValues();
  runtime_.fetch(state().tensors(false, options.optimizerState));
  return saveCheckpoint(state(), options);
}

void TrainingSession::load(const Checkpoint& saved) {
  requireValues();
  const std::vector<Tensor> tensors = state().tensors(false, true);
  runtime_.fetch(state().tensors(false, false));
  loadCheckpoint(state(), saved);
  for (const Tensor& tensor : tensors) runtime_.noteChanged(tensor);
  discardGradients();
}

std::vector<Tensor> TrainingSession::exportForInference(const std::vector<std::string>& outputs) {
  requireValues();
  const Computation& source = computation(outputs.empty() ? Graph::Predict : Graph::Evaluate);
  runtime_.fetch(state().tensors(false, false));
  return exportModel(recipe_, runtime_, outputs.empty() ? source.outputNames() : outputs);
}

}  // namespace gradlet
