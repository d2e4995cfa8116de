// Decides which initializers of a plain model are parameters, and which of those are trained.
#pragma once

#include "base/log.h"
#include "format/checkpoint.h"
#include "model/adaptation.h"

namespace gradlet {

/// The options 'trainable' and 'frozen'.
struct SelectionOptions {
  std::optional<NamePatterns> trainable;
  NamePatterns frozen;
  /// A frozen model can still give the gradients of its inputs.
  bool mayTrainNothing = false;
};

/// The weights, the running statistics and the tensors that could be taken for weights, in the model's order.
/// The other initializers stay constants. `lossInputs` are the values that the loss reads.
std::vector<Parameter> selectParameters(const AdaptedModel& adapted, const SelectionOptions& options,
                                        std::span<const std::string> lossInputs, const Log& log = {});

}  // namespace gradlet
