// What a training session runs. There is one recipe for ONNX Runtime's artifacts and one for plain models.
#pragma once

#include "model/adaptation.h"
#include "runtime/computation.h"
#include "training/decoder.h"
#include "training/loss_term.h"
#include "training/training_options.h"
#include "training/training_state.h"

namespace gradlet {

/// The first number in a train step's variant. Overwriting has a plan of its own, because there the products
/// write straight into the gradients, with no pass over the old values.
enum class GradientMode : uint8_t { Accumulate, Overwrite };

inline bool overwritesGradients(Variant variant) { return variant[0] == static_cast<int64_t>(GradientMode::Overwrite); }
/// The second says that the batch is one of several in a step, so that each term is multiplied by its share.
inline bool isPartOfStep(Variant variant) { return variant[1] != 0; }

/// The third allows the gradients of tables to be kept as rows.
inline bool mayKeepRows(Variant variant) { return variant.size() > 2 && variant[2] != 0; }

struct LoweredLoss {
  LossTerms terms;
  /// How many labels are predicted and how many count, if the loss has an accuracy.
  ir::Values accuracy;
  /// Those that a step returns after the loss.
  ir::Values outputs;
};

/// The variant of Recipe::score.
enum class ScoreMode : uint8_t { Whole, WeightsOnly };

/// The terms' weights and, for the whole score, their values and the two counts of the accuracy.
ir::Values scoreOutputs(Scope& scope, const LoweredLoss& loss, Variant variant);

struct Recipe {
  std::unique_ptr<TrainingState> state;
  std::unique_ptr<Computation> train;
  // The rest are null where the artifacts lack a graph.
  std::unique_ptr<Computation> evaluate;
  std::unique_ptr<Computation> predict;
  /// It has the feeds of `evaluate`, and gives scoreOutputs.
  std::unique_ptr<Computation> score;
  /// The same with the feeds of `train`. It is null where `score` has those.
  std::unique_ptr<Computation> weigh;
  /// The factors of the terms in a train step that is part of a larger one. Artifacts arrive differentiated, so they
  /// have none, and only one term.
  Tensor termShares;
  /// The feeds that losses add, with their types and shapes, given the shapes of any of the train step's inputs.
  /// A name stands twice if the feed has two forms. It is empty for artifacts, which declare all feeds.
  std::function<std::vector<onnx::ValueInfo>(std::span<const std::optional<Shape>>)> describeLossFeeds;
  /// How many neighbouring rows make one example, which shuffling keeps together.
  int64_t rowsPerExample = 1;
  /// It has no feeds. Its one output is a bool that says whether the step counts.
  std::unique_ptr<Computation> optimize;
  /// What generating runs. Its model is null for artifacts.
  LanguageModel language;
  /// One for each text that is being generated, and at most one that is idle.
  std::vector<std::shared_ptr<Decoder>> decoders;
  /// The graph that is exported, and the initializers in it that are still to be worked out.
  std::shared_ptr<const onnx::Model> forward;
  std::vector<surgery::Merge> merges;
  /// The batch size that the model was exported at, or 0.
  int64_t exportedBatchSize = 0;
  Defaults defaults = Defaults::Current;
  /// Makes the recipe of the other defaults, on the same weights. It is empty if that would be the same recipe.
  std::function<Recipe()> withOtherDefaults;
};

/// The defaults that `saved` was trained under.
Defaults defaultsOf(const Checkpoint& saved);

/// The recipe of the other defaults, with the weights, the rate and the random state that `recipe` has now.
Recipe switchDefaults(const Recipe& recipe);

/// Adapts `source` under the defaults of `saved`, which may be null, and makes its recipe.
Recipe recipeFromSource(const onnx::Model& source, const TrainingOptions& options, const Checkpoint* saved,
                        const SessionOptions& sessionOptions);

/// The session trains the model's initializers in place.
Recipe recipeFromModel(AdaptedModel adapted, TrainingOptions options, const SessionOptions& sessionOptions);

/// Lowers `model` with the scope's feeds as `inputs` and the live parameters, and returns `targets`.
ir::Values lowerWithState(lower::Lowering& lowering, Scope& scope, const TrainingState& state,
                          std::span<const onnx::ValueInfo> inputs, std::span<const std::string> targets);

/// Computes `outputs` with no dropout and with running statistics.
std::unique_ptr<Computation> makeEvaluation(std::string name, const std::shared_ptr<const onnx::Model>& model,
                                            const TrainingState& state, std::vector<onnx::ValueInfo> inputs,
                                            const std::vector<std::string>& outputs,
                                            lower::Precision precision = lower::Precision::AsDeclared);

/// Those of `inputs` that computing `outputs` reads.
std::vector<onnx::ValueInfo> inputsNeededFor(const onnx::Model& model, std::vector<onnx::ValueInfo> inputs,
                                             std::span<const std::string> outputs);

}  // namespace gradlet
