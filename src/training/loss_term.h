// A loss as a sum of terms. Knowing what each term is a mean of, the losses of several batches combine into that of one
// large batch, however many labels each ignores.
#pragma once

#include "lower/lowering.h"
#include "training/training_state.h"

namespace gradlet {

struct LossTerm {
  /// A float32 scalar.
  ir::Value value;
  /// What `value` is a mean over, such as the count of labels. It is empty if `value` is a sum.
  ir::Value weight;
};

using LossTerms = std::vector<LossTerm>;

/// Stands for the weight of a sum, where weights are numbers.
constexpr double kWeightOfSum = -1;

/// The terms of a loss that a graph computes, which `lowering` has lowered. A part whose form tells nothing else is
/// taken for a mean over the batch's examples.
LossTerms termsOfValue(lower::Lowering& lowering, const std::string& loss, const Scope& scope,
                       const TrainingState& state);

/// A mean over the batch's examples.
LossTerm meanOverExamples(ir::Value value, const Scope& scope);

/// These are vectors, with an element for each term.
ir::Value valuesOf(const LossTerms& terms);
ir::Value weightsOf(const LossTerms& terms);

/// Keeps the checks of labels and indices that need no weight of the model, even if no output needs them.
void requireChecksOfFeeds(Scope& scope);

}  // namespace gradlet
