// Decides which initializers of a plain model are parameters, and which of those are trained.
#pragma once

#include "format/checkpoint.h"
#include "model/adaptation.h"

namespace gradlet {

/// The options 'trainable' and 'frozen'.
struct SelectionOptions {
  std::optional<NamePatterns> trainable;
  NamePatterns frozen;
};

/// The weights and running statistics as float32, in the model's order. Those that are float32 already share
/// the model's memory. The other initializers stay constants. `lossInputs` are the values that the loss reads.
std::vector<Parameter> selectParameters(const AdaptedModel& adapted, const SelectionOptions& options,
                                        std::span<const std::string> lossInputs);

}  // namespace gradlet
