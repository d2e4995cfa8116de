#include "grad/rules.h"

#include "base/error.h"
#include "base/function_ref.h"
#include "ir/composites.h"
#include "ir/convolution.h"
#include "ir/fused_attention.h"

namespace gradlet::grad {
namespace {

using namespace ir;

Value windowGradient(Value output, Value gradient) {
  const Value x = output.input(0);
  const int64_t rank = x.rank() - 2;
  const Ints steps = joined(joined({1}, output.node().windows->strides), {1});
  const Ints& dilations = output.node().windows->dilations;
  const Ints& kernel = output.node().windows->kernel;
  const Shape leading = sublist(output.shape(), 0, rank + 1);
  const Value taps = reshape(gradient, joined(leading, {elementCount(kernel), x.size(-1)}));
  Value result = zerosLike(x);
  for (int64_t tap = 0; tap < taps.size(-2); ++tap) {
    Ints starts(x.rank());
    for (int64_t axis = rank, rest = tap; axis-- > 0; rest /= kernel[axis]) {
      starts[axis + 1] = rest % kernel[axis] * dilations[axis];
    }
    const Value piece = reshape(sliceAxis(taps, -2, tap, 1), joined(leading, {x.size(-1)}));
    result = result + assemble(x.shape(), {{piece, {starts, steps}}}, scalarLike(x, 0));
  }
  return result;
}

/// `over(op, terms)` reduces terms that are shaped as x, and gives each of them its own result back.
/// `y` and `gradient` are spread in that way too.
Value reductionGradient(ScalarOp op, Value x, Value y, Value gradient, FunctionRef<Value(ScalarOp, Value)> over) {
  switch (op) {
    case ScalarOp::Add: return broadcast(gradient, x.shape());
    case ScalarOp::Multiply: {
      // The product of the other elements, without dividing by a zero.
      const Value isZero = equal(x, 0);
      const Value zeros = cast(isZero, x.type());
      const Value nonzero = select(isZero, 1, x);
      const Value others = over(ScalarOp::Multiply, nonzero) / nonzero;
      return select(equal(over(ScalarOp::Add, zeros), zeros), gradient * others, 0);
    }
    default: {
      const Value winners = cast(equal(x, y), x.type());
      return winners * (gradient / over(ScalarOp::Add, winners));
    }
  }
}

Value reduceGradient(Value output, Value gradient) {
  return reductionGradient(output.node().scalarOp, output.input(0), output, gradient,
                           [&](ScalarOp op, Value terms) { return reduce(op, terms, output.node().axes); });
}

Value scatterGradient(Value output, Value gradient) {
  const Value indices = output.input(1);
  return reductionGradient(
      output.node().scalarOp, output.input(0), gather(output, indices, 1), gather(gradient, indices, 1),
      [&](ScalarOp op, Value terms) { return gather(scatter(op, terms, indices, output.size(1)), indices, 1); });
}

Value matmulGradient(Value output, Value gradient, size_t index) {
  if (output.node().isRowsFirst) gradient = moveAxis(gradient, 0, -2);
  const Value left = index == 0 ? gradient : transposeMatrices(output.input(0));
  const Value right = index == 0 ? transposeMatrices(output.input(1)) : gradient;
  // For an operand that is stored transposed, compute the transposed product: it lands in storage order.
  const Value operand = output.input(index);
  if (operand.op() == Op::Transpose && operand.node().order[operand.rank() - 2] == operand.rank() - 1) {
    return transposeMatrices(matmul(transposeMatrices(right), transposeMatrices(left)));
  }
  return matmul(left, right);
}

Value compositeGradient(Value marker, Value gradient, size_t index) {
  const Node& node = marker.node();
  const Value output = transpose(marker, node.order);
  gradient = transpose(gradient, node.order);
  const Value x = marker.input(1);
  switch (node.composite) {
    case Composite::Softmax: return softmaxGradient(gradient, output, node.axes);
    case Composite::Normalize: return normalizeGradient(gradient, output, marker.input(2), node.axes);
    case Composite::Arctangent: {
      // The angle of x over `run`. As in PyTorch, no gradient passes at the origin.
      const Value run = marker.input(2);
      const Value squares = x * x + run * run;
      return select(equal(squares, 0), 0, gradient * (index == 1 ? run : -x) / squares);
    }
    case Composite::Convolution: {
      const Windows& windows = *node.windows;
      if (index == 2) return convolutionWeightGradient(x, gradient, windows);
      return transposedConvolution(gradient, marker.input(2), windows, sublist(x.shape(), 2, x.rank()));
    }
    case Composite::TransposedConvolution: {
      const Windows& windows = *node.windows;
      if (index == 2) return convolutionWeightGradient(gradient, x, windows);
      return convolution(gradient, marker.input(2), windows);
    }
    case Composite::Attention: return fusedAttentionGradient(marker, gradient, index);
    case Composite::Linearized: return index == 1 ? gradient : gradient * marker.input(index + 1);
    case Composite::None: break;
  }
  return {};
}

}  // namespace

Value inputGradient(Value output, Value gradient, size_t index) {
  const Value x = output.input(index);
  const Node& node = output.node();
  switch (output.op()) {
    case Op::Input:
    case Op::Constant:
    case Op::Decode:
    case Op::TopK:
    case Op::StopGradient: return {};
    case Op::Check: return gradient;
    case Op::Reshape: return reshape(gradient, x.shape());
    case Op::Transpose: return transpose(gradient, inversePermutation(node.order));
    case Op::Broadcast: return sumToShape(gradient, x.shape());
    case Op::Slice: return assemble(x.shape(), {{gradient, node.region}}, scalarLike(x, 0));
    case Op::Window: return windowGradient(output, gradient);
    case Op::Map: return mapInputGradient(output, gradient, index);
    case Op::Reduce: return reduceGradient(output, gradient);
    case Op::Assemble: {
      const auto pieceOf = [&](size_t input) {
        const Region& region = node.pieces[input - 1];
        return slice(gradient, region.starts, region.steps, output.input(input).shape());
      };
      if (index > 0) return pieceOf(index);
      Value underFiller = total(gradient);
      for (size_t i = 1; i < node.inputs.size(); ++i) underFiller = underFiller - total(pieceOf(i));
      return underFiller;
    }
    case Op::Gather: return scatter(ScalarOp::Add, gradient, output.input(1), x.size(1));
    case Op::Scatter: return scatterGradient(output, gradient);
    case Op::MatMul: return matmulGradient(output, gradient, index);
    case Op::MaxPool: return maxPoolPrimitiveGradient(gradient, output);
    case Op::Composite: return compositeGradient(output, gradient, index);
    case Op::Winograd:
    case Op::Attention:
    case Op::MaxPoolGrad: break;
  }
  fail(ErrorCode::NotImplemented, "the gradient of a convolution or a pool cannot itself be differentiated");
}

}  // namespace gradlet::grad
