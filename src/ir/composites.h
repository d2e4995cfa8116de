// Normalisations, and the marker that gives a function built from primitives a gradient rule of its own.
#pragma once

#include "ir/ops.h"

namespace gradlet::ir {

/// Yields `result`. Differentiation goes straight to `arguments`, by the rule for `kind` in grad/.
/// That rule reads the `axes` or the `windows`.
Value markComposite(Composite kind, Value result, const Values& arguments, Ints axes = {},
                    std::shared_ptr<const Windows> windows = nullptr);

Value softmax(Value x, const Ints& axes);
Value softmaxGradient(Value gradient, Value y, const Ints& axes);
Value logSoftmax(Value x, const Ints& axes);
Value logSumExp(Value x, const Ints& axes);
/// The maximum along `axes`, which keeps exp(x - peak) from overflowing. It carries no gradient.
Value peakOf(Value x, const Ints& axes);

struct Normalized {
  Value value;  // zero mean and unit variance along the axes
  Value mean;
  Value variance;
  Value inverseDeviation;
};

/// The core of batch, layer, instance and group normalisation.
Normalized normalize(Value x, const Ints& axes, double epsilon);
Value normalizeGradient(Value gradient, Value normalized, Value inverseDeviation, const Ints& axes);

}  // namespace gradlet::ir
