// Optimizer updates, as graphs of primitives. Fusion makes each one a single pass over its tensors.
#pragma once

#include "ir/ops.h"

namespace gradlet::train {

enum class AdamVariant : uint8_t {
  /// torch.optim.Adam: the decay is added to the gradient.
  Adam,
  /// torch.optim.AdamW, and ONNX Runtime's mode 0.
  AdamW,
  /// ONNX Runtime's mode 1: epsilon enters before the bias correction, and the decay follows the update.
  HuggingFace,
};

struct AdamOptions {
  AdamVariant variant = AdamVariant::AdamW;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weightDecay = 0;
  bool correctBias = true;
};

struct SgdOptions {
  double momentum = 0;
  double weightDecay = 0;
  bool nesterov = false;
};

/// A parameter and the optimizer's state for it.
struct Trainee {
  ir::Value weight;
  ir::Values moments;
};

/// `rate` and `step` are scalars, and the first step is 1. There are two moments.
Trainee adamUpdate(const Trainee& old, ir::Value gradient, ir::Value rate, ir::Value step, const AdamOptions& options);
/// There is one moment if there is momentum.
Trainee sgdUpdate(const Trainee& old, ir::Value gradient, ir::Value rate, const SgdOptions& options);
/// Stores `updated` in the inputs `old`, where the bool scalar `enabled` is true or absent.
/// Returns what they then hold.
Trainee assignTrainee(const Trainee& old, Trainee updated, ir::Value enabled = {});

/// The L2 norm of all the tensors together.
ir::Value jointNorm(const ir::Values& tensors);
/// Scales gradients, which are inputs, in place to a joint norm of at most `limit`. Returns the new values.
ir::Values clipGradients(const ir::Values& gradients, double limit);

}  // namespace gradlet::train
