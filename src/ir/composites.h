// Normalisations, and the marker that gives a function built from primitives a gradient rule of its own.
#pragma once

#include "ir/ops.h"

namespace gradlet::ir {

/// Yields `result`. Differentiation goes straight to `arguments`, by the rule for `kind` in grad/.
Value markComposite(Composite kind, Value result, const Values& arguments, std::vector<Ints> attributes);
/// The transposition that markComposite left outside of the marker `node`.
inline const Ints& outerOrderOf(const Node& node) { return node.attributes.back(); }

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
