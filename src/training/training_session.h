// Trains a model. A call that fails leaves the parameters, gradients and optimizer state as they were.
#pragma once

#include "training/batching.h"
#include "training/checkpoint_load.h"
#include "training/recipe.h"
#include "training/saving.h"
#include "training/score.h"

namespace gradlet {

class TrainingSession {
 public:
  enum class Graph : uint8_t { Train, Evaluate, Predict };

  TrainingSession(Recipe recipe, const SessionOptions& options);

  /// Fails if the session was made without the files for it.
  Computation& computation(Graph graph) const;
  Runtime& runtime() { return runtime_; }
  TrainingState& state() const { return *recipe_.state; }
  Recipe& recipe() { return recipe_; }
  /// Fails while a checkpoint has not given it all of its weights.
  void requireValues() const;

  /// Each use of the methods from here to `score` must be the `work` of one such call. See Runtime::call.
  void call(FunctionRef<void()> work);

  /// Adds to the gradients, or overwrites them if a reset is pending.
  void trainStep(Feeds feeds, OutputAllocator allocateOutput);
  /// Gradients that are not finite are an error, and are discarded.
  void optimizerStep();
  void resetGradientsLazily() { gradientMode_ = GradientMode::Overwrite; }
  /// All three of the above.
  void step(Feeds feeds, OutputAllocator allocateOutput);
  void evaluate(Graph graph, Feeds feeds, OutputAllocator allocateOutput);

  /// One optimizer step, as if on one batch that joins them all. Returns its loss. Unless its first batch is refused,
  /// it drops the gradients from before.
  double stepOnBatches(std::span<const Feeds> batches);
  /// With only the weights it costs little, and still finds what is wrong with the shapes, labels and indices.
  Score score(Feeds feeds, ScoreMode mode = ScoreMode::Whole);

  /// The required inputs, with the types and shapes of the feeds that losses add. `knownShapes` are by input.
  std::vector<onnx::ValueInfo> describeFeeds(Graph graph, std::span<const std::optional<Shape>> knownShapes) const;
  /// 0 if the model takes batches of any size.
  int64_t fixedBatchSize() const;
  BatchRules batchRules() const { return {fixedBatchSize(), recipe_.rowsPerExample, recipe_.exportedBatchSize}; }

  void setSchedule(const Schedule& schedule) { state().schedule = askedSchedule_ = schedule; }
  /// A checkpoint's schedule replaces the one that was asked for. If that many steps outlast it and the one that was
  /// asked for is longer, this goes back to that one.
  void extendScheduleFor(double steps);

  int64_t flatSize(bool trainableOnly) const;
  void copyParametersTo(const TensorView& flat, bool trainableOnly);
  void copyParametersFrom(const TensorView& flat, bool trainableOnly);

  /// These share the session's memory.
  Tensor parameter(std::string_view name);
  Tensor gradient(std::string_view name);
  /// These set all of them or none.
  void setParameters(std::span<const std::string> names, Feeds values);
  void setGradients(std::span<const std::string> names, Feeds values);

  /// From now on optimizer steps add strength * (w - the present w) to each gradient.
  void setProximalTerm(double strength);
  void setProperty(std::string_view name, Property value);
  /// A file, as a vector of uint8.
  Tensor save(SaveOptions options) { return joinCheckpoint(saveInPieces(options)); }
  /// The session must not change until the file has been read.
  store::OutputFile saveInPieces(SaveOptions options);
  /// Goes on from `saved`, and drops the gradients. Parameters that it lacks stay as they are.
  /// The result takes the elements of an outline.
  CheckpointLoad load(const Checkpoint& saved, CheckpointLoad::Moment moment = CheckpointLoad::Moment::Later);
  /// It shows the live weights. With no `outputs`, the model has those that the session predicts.
  onnx::Model exportForInference(const std::vector<std::string>& outputs);

 private:
  Computation makeGradientScaling();
  Computation* find(Graph graph) const;
  void prepareTrainStep(Feeds feeds, bool isPart = false);
  Score runScore(Computation& computation, Feeds feeds, ScoreMode mode);
  void runPreparedTrainStep(OutputAllocator allocateOutput);
  void discardGradients();
  void scaleGradients(double factor);
  Tensor gradientBuffer(std::string_view name) const;
  void requireOptimizer() const;
  /// Afterwards an optimizer step needs no more memory, so a lack of it cannot leave a step half done.
  void prepareOptimizer();
  void requireBatch(Graph graph, Feeds feeds) const;
  void requireFlatBuffer(const TensorView& flat, bool trainableOnly) const;

  Runtime runtime_;  // it outlives the plans
  Recipe recipe_;
  Tensor gradientFactor_{DType::Float32, {}};
  Computation scaleGradients_;
  GradientMode gradientMode_ = GradientMode::Overwrite;
  Schedule askedSchedule_;
  bool hasWarnedOfSchedule_ = false;
};

}  // namespace gradlet
