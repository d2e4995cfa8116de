#include "training/training_session.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "ir/ops.h"
#include "store/computed.h"
#include "training/export.h"

namespace gradlet {
namespace {

constexpr auto kNoOutputs = [](size_t, DType, const Shape&) -> void* { return nullptr; };

void requireFit(std::string_view name, const TensorView& value, DType type, const Shape& shape) {
  require(value.type == type && std::ranges::equal(value.shape, shape), "'", name, "' is ", type, shape,
          ", but the new value is ", value.type, value.shape, ".");
}

/// Sets all of the parameters or none.
void assignAll(Runtime& runtime, std::span<const TrainingState::Entry* const> entries,
               std::span<const void* const> values) {
  std::vector<Tensor> compared;
  for (const TrainingState::Entry* entry : entries) {
    if (entry->parameter->isCompact) compared.push_back(entry->parameter->value);
  }
  store::load(compared);
  for (size_t i = 0; i < entries.size(); ++i) entries[i]->parameter->prepareFor(values[i]);
  for (size_t i = 0; i < entries.size(); ++i) {
    Parameter& parameter = *entries[i]->parameter;
    parameter.hasChanged = true;
    if (parameter.isCompact) continue;
    parameter.value.copyFrom(values[i]);
    runtime.noteChanged(parameter.value);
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
      scaleGradients_(makeGradientScaling()),
      copyStatistics_(makeStatisticsCopy()) {
  askedSchedule_ = state().schedule;
  resumeProgress(state(), state().checkpoint());
  state().prepareOptimizerStep();
  for (const TrainingState::Entry* entry : state().entries(true)) runtime_.expectChecks(entry->gradient);
  // It needs no feeds, so its errors and its memory need not wait for the first step.
  if (recipe_.optimize) recipe_.optimize->prepare(runtime_, {}, state().optimizerVariant());
}

Computation TrainingSession::makeGradientScaling() {
  return {"optimizer", nullptr, {}, {}, [this](Scope& scope, Variant) {
            for (const TrainingState::Entry* entry : state().entries(true)) {
              const ir::Value gradient = scope.state(entry->gradient);
              scope.builder().assign(gradient, gradient * scope.state(gradientFactor_));
            }
            return ir::Values();
          }};
}

Computation TrainingSession::makeStatisticsCopy() {
  return {"train", nullptr, {}, {}, [this](Scope& scope, Variant variant) {
            state().copyStatistics(scope, variant[0], variant[1] != 0);
            return ir::Values();
          }};
}

void TrainingSession::backUpStatistics() {
  const auto count = static_cast<int64_t>(state().statisticCount());
  if (count == 0) return;
  // Afterwards restoring them needs no memory.
  copyStatistics_.prepare(runtime_, {}, std::array{count, int64_t{1}});
  copyStatistics_.run(runtime_, {}, std::array{count, int64_t{0}}, kNoOutputs);
  backedUpCount_ = count;
}

void TrainingSession::restoreStatistics() {
  if (backedUpCount_ > 0) copyStatistics_.run(runtime_, {}, std::array{backedUpCount_, int64_t{1}}, kNoOutputs);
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
  if (state().checkpoint().isOutline)
    fail(ErrorCode::Fail, "This session holds only a part of the checkpoint that it began to load. Make a new one.");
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

void TrainingSession::runOrRewind(FunctionRef<void()> work) {
  runtime_.guard(work, [this, mode = gradientMode_, steps = state().checkpoint().completedSteps,
                        position = state().random.position(), backedUp = backedUpCount_] {
    TrainingState& live = state();
    gradientMode_ = mode;
    live.checkpoint().completedSteps = steps;
    live.random.moveTo(live.random.seed(), position);
    backedUpCount_ = backedUp;
    unfinished_.reset();
    throw;
  });
}

void TrainingSession::trainStep(Feeds feeds, OutputAllocator allocateOutput) {
  prepareTrainStep(feeds, gradientMode_);
  runPreparedTrainStep(allocateOutput);
}

void TrainingSession::prepareTrainStep(Feeds feeds, GradientMode mode, bool isPart) {
  requireBatch(Graph::Train, feeds);
  const bool mayKeepRows = mode == GradientMode::Overwrite && !isPart && !areGradientsShared_ &&
                           !state().hasProximalTerm() && !state().entriesWithRows().empty();
  if (mode == GradientMode::Accumulate) makeGradientsWhole();
  recipe_.train->prepare(runtime_, feeds,
                         std::array{static_cast<int64_t>(mode), int64_t{isPart ? 1 : 0}, int64_t{mayKeepRows ? 1 : 0}});
}

void TrainingSession::makeGradientsWhole() {
  for (const TrainingState::Entry* entry : state().entriesWithRows()) {
    if (!entry->isKeptAsRows()) continue;
    const auto spread = [entry](Scope& scope, Variant) {
      scope.builder().assign(scope.state(entry->gradient), entry->rows->whole(scope, entry->gradient.shape()));
      return ir::Values();
    };
    Computation("optimizer", nullptr, {}, {}, spread).run(runtime_, {}, {}, kNoOutputs);
    entry->rows->forget();
  }
}

void TrainingSession::discardGradients() {
  for (const TrainingState::Entry& entry : state().entries()) runtime_.setToZero(entry.gradient);
  for (const TrainingState::Entry* entry : state().entriesWithRows()) entry->rows->forget();
  resetGradientsLazily();
}

void TrainingSession::runPreparedTrainStep(OutputAllocator allocateOutput) {
  runOrRewind([&] { recipe_.train->runPrepared(runtime_, allocateOutput); });
  for (const TrainingState::Entry* entry : state().entriesWithRows()) entry->rows->noteRun(*recipe_.train);
  gradientMode_ = GradientMode::Accumulate;
  state().random.advance();
}

void TrainingSession::optimizerStep() {
  requireOptimizer();
  requireValues();
  state().prepareOptimizerStep();
  const auto update = [&] {
    recipe_.optimize->run(runtime_, {}, state().optimizerVariant(),
                          [&](size_t, DType, const Shape&) { return &isUpdated_; });
  };
  runtime_.guard([&] { runOrRewind(update); },
                 [this] {
                   try {
                     throw;
                   } catch (Error& error) {
                     discardGradients();
                     // Assigning keeps the error's class, and with it what a failed check found.
                     error = Error(error.code(),
                                   text(error.what(), " No parameter was changed, and the gradients were discarded."));
                     throw;
                   }
                 });
  if (state().schedule.hasEndedAfter(state().checkpoint().completedSteps) &&
      !std::exchange(hasWarnedOfSchedule_, true)) {
    runtime_.log().write(LogLevel::Warning, "The schedule has ended after its ", state().schedule.totalSteps,
                         " steps, so the learning rate is 0 and further steps change no weight. Raise its totalSteps.");
  }
  ++state().checkpoint().completedSteps;
  runtime_.then([this] {
    if (isUpdated_ == 0) --state().checkpoint().completedSteps;
  });
}

void TrainingSession::step(Feeds feeds, OutputAllocator allocateOutput) {
  prepareOptimizer();
  // Compiling is what finds the statistics.
  prepareTrainStep(feeds, gradientMode_);
  backUpStatistics();
  runPreparedTrainStep(allocateOutput);
  runtime_.guard([&] { optimizerStep(); },
                 [this] {
                   restoreStatistics();
                   state().random.advance(-1);
                   throw;
                 });
  resetGradientsLazily();
}

void TrainingSession::evaluate(Graph graph, Feeds feeds, OutputAllocator allocateOutput) {
  requireBatch(graph, feeds);
  computation(graph).run(runtime_, feeds, {}, allocateOutput);
  runtime_.then([this] { state().evaluationRandom.advance(); });
}

int64_t TrainingSession::flatSize(bool trainableOnly) const {
  int64_t size = 0;
  for (const TrainingState::Entry* entry : state().entries(trainableOnly)) size += entry->parameter->value.size();
  return size;
}

void TrainingSession::requireFlatBuffer(const TensorView& flat, bool trainableOnly) const {
  for (const TrainingState::Entry* entry : state().entries(trainableOnly)) {
    const Parameter& parameter = *entry->parameter;
    require(parameter.shownType() == DType::Float32, "The parameter '", parameter.name, "' has type ",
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
    const Tensor value = entry->parameter->shown();
    value.copyTo(next);
    next += value.byteSize();
  }
}

void TrainingSession::copyParametersFrom(const TensorView& flat, bool trainableOnly) {
  if (trainableOnly) requireValues();
  requireFlatBuffer(flat, trainableOnly);
  const std::vector<const TrainingState::Entry*> entries = state().entries(trainableOnly);
  std::vector<const void*> values;
  for (const auto* next = static_cast<const float*>(flat.data); const TrainingState::Entry* entry : entries) {
    values.push_back(next);
    next += entry->parameter->value.size();
  }
  assignAll(runtime_, entries, values);
  state().checkpoint().isNominal = false;
}

Tensor TrainingSession::parameter(std::string_view name) {
  requireValues();
  const Parameter& parameter = *state().at(name).parameter;
  runtime_.fetch(std::span(&parameter.value, 1));
  return parameter.shown();
}

Tensor TrainingSession::gradient(std::string_view name) {
  Tensor buffer = gradientBuffer(name);
  if (state().at(name).rows) {
    makeGradientsWhole();
    areGradientsShared_ = true;
  }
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
  std::vector<const TrainingState::Entry*> entries;
  std::vector<const void*> elements;
  for (size_t i = 0; i < names.size(); ++i) {
    const Parameter& parameter = *entries.emplace_back(&state().at(names[i]))->parameter;
    requireFit(names[i], values[i], parameter.shownType(), parameter.value.shape());
    elements.push_back(values[i].data);
  }
  assignAll(runtime_, entries, elements);
  state().checkpoint().isNominal = false;
}

void TrainingSession::setGradients(std::span<const std::string> names, Feeds values) {
  std::vector<Tensor> targets;
  for (size_t i = 0; i < names.size(); ++i) {
    const Tensor& target = targets.emplace_back(gradientBuffer(names[i]));
    requireFit(names[i], values[i], target.type(), target.shape());
  }
  makeGradientsWhole();
  for (size_t i = 0; i < names.size(); ++i) {
    targets[i].copyFrom(values[i].data);
    runtime_.noteChanged(targets[i]);
  }
}

void TrainingSession::setProximalTerm(double strength) {
  requireValues();
  makeGradientsWhole();
  state().setProximalTerm(runtime_, strength);
}

void TrainingSession::setProperty(std::string_view name, Property value) {
  require(!name.empty() && !name.starts_with(kOwnPropertyPrefix), "A property's name must not be empty or start with '",
          kOwnPropertyPrefix, "', but it is '", name, "'.");
  state().checkpoint().properties[std::string(name)] = std::move(value);
}

store::OutputFile TrainingSession::saveInPieces(SaveOptions options) {
  requireValues();
  const Checkpoint saved = checkpointOf(state(), options);
  std::vector<Tensor> tensors;
  for (const Parameter& parameter : saved.parameters) {
    tensors.push_back(parameter.value);
    if (!options.optimizerState) continue;
    tensors.insert(tensors.end(), parameter.moments.begin(), parameter.moments.end());
    tensors.push_back(parameter.bestValue);
  }
  runtime_.prepareToRead(std::move(tensors));
  return layOutCheckpoint(saved);
}

CheckpointLoad TrainingSession::load(const Checkpoint& saved, CheckpointLoad::Moment moment) {
  requireValues();
  // A run goes on under the defaults that it began with.
  const bool switches = recipe_.withOtherDefaults && defaultsOf(saved) != recipe_.defaults;
  Recipe other = switches ? switchDefaults(recipe_) : Recipe();
  CheckpointLoad load(switches ? *other.state : state(), runtime_, saved, moment);
  if (switches) {
    for (const TrainingState::Entry* entry : state().entries(true)) {
      if (runtime_.device() == nullptr) runtime_.noteShared(entry->gradient);
    }
    std::swap(recipe_, other);
    scaleGradients_ = makeGradientScaling();
    copyStatistics_ = makeStatisticsCopy();
    backedUpCount_ = 0;
    for (const TrainingState::Entry* entry : state().entries(true)) runtime_.expectChecks(entry->gradient);
  }
  if (moment == CheckpointLoad::Moment::Later) discardGradients();
  return load;
}

onnx::Model TrainingSession::exportForInference(const std::vector<std::string>& outputs) {
  requireValues();
  // This fails if the artifacts lack the graph.
  computation(outputs.empty() ? Graph::Predict : Graph::Evaluate);
  runtime_.prepareToRead(state().tensors(false, false));
  return exportModel(recipe_, outputs);
}

}  // namespace gradlet
