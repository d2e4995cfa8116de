#include "train/optimizers.h"

#include <algorithm>
#include <cmath>

namespace gradlet::train {
namespace {

using namespace ir;

/// 1 - beta^step, in a form that stays accurate in float32 for a beta near 1.
Value biasCorrection(double beta, Value step, const AdamOptions& options) {
  return options.correctBias ? -expm1(step * std::log(beta)) : scalarLike(step, 1);
}

Value decayed(Value weight, Value rate, double decay) { return decay == 0 ? weight : weight * (1 - rate * decay); }

Value withPenalty(Value gradient, Value weight, double decay) {
  return decay == 0 ? gradient : weight * decay + gradient;
}

}  // namespace

Trainee adamUpdate(const Trainee& old, Value gradient, Value rate, Value step, const AdamOptions& options) {
  const AdamVariant variant = options.variant;
  step = cast(step, rate.type());
  if (variant == AdamVariant::Adam) gradient = withPenalty(gradient, old.weight, options.weightDecay);

  // m / c1 / (sqrt(v / c2) + e) is sqrt(c2) / c1 * m / (sqrt(v) + e * sqrt(c2)): the corrections are scalars.
  const Value rootCorrection = sqrt(biasCorrection(options.beta2, step, options));
  const Value stepSize = -rate * rootCorrection / biasCorrection(options.beta1, step, options);
  const Value epsilon =
      variant == AdamVariant::HuggingFace ? scalarLike(rate, options.epsilon) : rootCorrection * options.epsilon;
  // A second moment that was flushed to zero must not blow the step up.
  const Value safeEpsilon = maximum(epsilon, kRootOfTiny);

  const Value first = map(ScalarOp::MovingAverage, {old.moments[0], gradient, scalarLike(rate, 1 - options.beta1)});
  const Value second = map(ScalarOp::MovingSquare, {old.moments[1], gradient, scalarLike(rate, 1 - options.beta2)});
  const Value change = map(ScalarOp::DivideByRoot, {first, second, safeEpsilon}) * stepSize;
  Value weight = change + (variant == AdamVariant::AdamW ? decayed(old.weight, rate, options.weightDecay) : old.weight);
  if (variant == AdamVariant::HuggingFace) weight = decayed(weight, rate, options.weightDecay);
  return {weight, {first, second}};
}

Trainee sgdUpdate(const Trainee& old, Value gradient, Value rate, const SgdOptions& options) {
  Value direction = withPenalty(gradient, old.weight, options.weightDecay);
  Values moments;
  if (options.momentum != 0) {
    const Value velocity = map(ScalarOp::FlushTiny, {old.moments[0] * options.momentum + direction});
    direction = options.nesterov ? velocity * options.momentum + direction : velocity;
    moments.push_back(velocity);
  }
  return {direction * -rate + old.weight, moments};
}

Trainee assignTrainee(const Trainee& old, Trainee updated, Value enabled) {
  const auto store = [&](Value target, Value& value) {
    if (enabled) value = select(enabled, value, target);
    target.builder().assign(target, value);
  };
  store(old.weight, updated.weight);
  for (size_t i = 0; i < updated.moments.size(); ++i) store(old.moments[i], updated.moments[i]);
  return updated;
}

Value jointNorm(const Values& tensors) {
  Value squares = scalarLike(tensors[0], 0);
  for (const Value tensor : tensors) squares = squares + total(tensor * tensor);
  return sqrt(squares);
}

Values clipGradients(const Values& gradients, double limit) {
  if (gradients.empty()) return {};
  const Value factor = minimum(limit / (jointNorm(gradients) + 1e-6), 1);
  Values clipped;
  for (const Value gradient : gradients) {
    clipped.push_back(gradient * factor);
    // With a proximal term it is a sum, which has no buffer.
    if (gradient.op() == Op::Input) gradient.builder().assign(gradient, clipped.back());
  }
  return clipped;
}

}  // namespace gradlet::train
