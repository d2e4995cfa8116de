// Finds the logits behind a model's probabilities, so that a loss does not apply the softmax or the sigmoid again.
// It reads the primitives, where all spellings of one function look nearly alike.
#pragma once

#include "ir/builder.h"

namespace gradlet {

/// What a softmax turns into `output`, if that holds probabilities. Otherwise `output` itself.
ir::Value classLogitsOf(ir::Value output);
/// The same for a sigmoid.
ir::Value binaryLogitsOf(ir::Value output);

}  // namespace gradlet
