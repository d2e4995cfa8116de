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

  // Each use of the methods from here to `score` must be the work of a Runtime::call. On a GPU they go on as if their
  // runs had succeeded, and take that back if one is later found to have failed.

  /// Adds to the gradients, or overwrites them if a reset is pending.
  void trainStep(Feeds feeds, OutputAllocator allocateOutput);
  /// Gradients that are not finite are an error, and are discarded.
  void optimizerStep();
  void resetGradientsLazily() { gradientMode_ = GradientMode::Overwrite; }
  /// All three of the above.
  void step(Feeds feeds, OutputAllocator allocateOutput);
  void evaluate(Graph graph, Feeds feeds, OutputAllocator allocateOutput);

  /// One optimizer step, as if on one batch that joins them all. `takeLoss` follows it. Unless its first batch is
  /// refused, it drops the gradients from before.
  void stepOnBatches(std::span<const Feeds> batches, std::function<void(double)> takeLoss);
  /// With only the weights it costs little, and still finds what is wrong with the shapes, labels and indices.
  void score(Feeds feeds, ScoreMode mode, std::function<void(const Score&)> takeScore);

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
  struct Accumulation;

  Computation makeGradientScaling();
  Computation makeStatisticsCopy();
  /// If a run of `work` fails, the counts and the random stream go back to where they are now.
  void runOrRewind(FunctionRef<void()> work);
  void backUpStatistics();
  void restoreStatistics();
  Computation* find(Graph graph) const;
  void prepareTrainStep(Feeds feeds, GradientMode mode, bool isPart = false);
  std::shared_ptr<Accumulation> weighBatches(std::span<const Feeds> batches);
  void addBatch(Accumulation& step, Feeds feeds);
  /// Covers `work`, which follows that many batches of a step.
  void guardAccumulation(const Accumulation& step, FunctionRef<void()> work);
  void runPreparedTrainStep(OutputAllocator allocateOutput);
  /// Moves those that are kept as rows to their buffers.
  void makeGradientsWhole();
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
  /// It is a plan so that, on a GPU, it does nothing after a failed check.
  Computation copyStatistics_;
  /// A step that had to wait for a GPU between two of its batches.
  std::shared_ptr<Accumulation> unfinished_;
  int64_t backedUpCount_ = 0;
  uint8_t isUpdated_ = 0;
  GradientMode gradientMode_ = GradientMode::Overwrite;
  Schedule askedSchedule_;
  /// The host has a table's gradient buffer, which must then stay up to date.
  bool areGradientsShared_ = false;
  bool hasWarnedOfSchedule_ = false;
};

}  // namespace gradlet
