// The gradient operators in ONNX Runtime's training graphs. They call the helpers that our own rules call.
#include "grad/backward.h"
#include "ir/activations.h"
#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

// Activations. The inputs are the gradient, then the activation's input or output, then perhaps a bias.

/// For an activation of input 1 plus the optional bias in input 2.
void setActivationGradient(const NodeContext& node, FunctionRef<Value(Value)> activation) {
  const Value x = grad::isolated(node.hasInput(2) ? node.input(1) + node.input(2) : node.input(1), 0);
  node.setOutput(grad::pullBack({activation(x)}, {node.input(0)}, {x})[0]);
}

void GeluGrad(const NodeContext& node) {
  setActivationGradient(node, [](Value x) { return gelu(x); });
}
void FastGeluGrad(const NodeContext& node) {
  setActivationGradient(node, [](Value x) { return tanhGelu(x); });
}

void QuickGeluGrad(const NodeContext& node) {
  const Value scaled = node.input(1) * node.number("alpha", 1.702);
  const Value gate = sigmoid(scaled);
  node.setOutput(node.input(0) * gate * (scaled * (1 - gate) + 1));
}

void ReluGrad(const NodeContext& node) { node.setOutput(keepIfPositive(node.input(0), node.input(1))); }

void LeakyReluGrad(const NodeContext& node) {
  node.setOutput(select(less(0.0, node.input(1)), node.input(0), node.input(0) * node.number("alpha", 0.01)));
}

void SigmoidGrad(const NodeContext& node) { node.setOutput(node.input(0) * (node.input(1) * (1 - node.input(1)))); }
void TanhGrad(const NodeContext& node) { node.setOutput(node.input(0) * (1 - node.input(1) * node.input(1))); }

template <bool kIsSingleAxis>
void SoftmaxGrad(const NodeContext& node) {
  node.setOutput(softmaxGradient(node.input(0), node.input(1), softmaxAxes(node, kIsSingleAxis)));
}

template <bool kIsSingleAxis>
void LogSoftmaxGrad(const NodeContext& node) {
  node.setOutput(node.input(0) - exp(node.input(1)) * sum(node.input(0), softmaxAxes(node, kIsSingleAxis)));
}

void SoftmaxCrossEntropyLossGrad(const NodeContext& node) {
  const Value gradient = crossEntropyGradient(node.input(0), node.input(1), node.input(2), classOptions(node, 3));
  node.setOutput(node.hasInput(5) ? gradient + node.input(5) : gradient);
}

void DropoutGrad(const NodeContext& node) {
  // ONNX Runtime scales the gradient even when dropout is off, which is wrong.
  const double ratio = node.numberInput(3, 0) != 0 ? node.numberInput(2, 0.5) : 0;
  node.setOutput(select(cast(node.input(1), DType::Bool), node.input(0) * (1 / (1 - ratio)), 0));
}

void FakeQuantGrad(const NodeContext& node) { node.setOutput(select(node.input(1), node.input(0), 0)); }

// Broadcasting.

void BroadcastGradientArgs(const NodeContext& node) {
  const Shape full = broadcastShapes(node.intsInput(0), node.intsInput(1));
  for (size_t side = 0; side < 2; ++side) {
    const Shape shape = node.intsInput(side);
    const int64_t missing = std::ssize(full) - std::ssize(shape);
    Ints axes;
    for (int64_t axis = std::ssize(full); axis-- > 0;) {
      if (axis < missing || shape[axis - missing] != full[axis]) axes.push_back(axis);
    }
    node.setOutput(side, node.builder().constant(Tensor::fromInts(axes)));
  }
}

void DivGrad(const NodeContext& node) {
  const Value a = node.input(1);
  const Value b = node.input(2);
  const Value quotient = broadcast(node.input(0), broadcastShapes(a.shape(), b.shape())) / b;
  node.setOutput(0, sumToShape(quotient, a.shape()));
  node.setOutput(1, sumToShape(-quotient * (a / b), b.shape()));
}

// Indexing. These get the shape of the gathered tensor, not the tensor.

/// The adjoint of a function that is linear in a tensor of `shape`.
void setAdjoint(const NodeContext& node, Value gradient, const Shape& shape, FunctionRef<Value(Value)> forward) {
  const Value x = grad::isolated(filled(node.builder(), gradient.type(), shape, 0), 0);
  node.setOutput(grad::pullBack({forward(x)}, {gradient}, {x})[0]);
}

void GatherGrad(const NodeContext& node) {
  setAdjoint(node, node.input(2), node.intsInput(0), [&](Value x) { return gatherSlices(node, x, 1); });
}

void GatherElementsGrad(const NodeContext& node) {
  setAdjoint(node, node.input(0), node.intsInput(1), [&](Value x) { return gatherElements(node, x, 2); });
}

void GatherNDGrad(const NodeContext& node) {
  setAdjoint(node, node.input(2), node.intsInput(0), [&](Value x) { return gatherByTuples(node, x, 1); });
}

void SliceGrad(const NodeContext& node) {
  setAdjoint(node, node.input(0), node.intsInput(1), [&](Value x) { return sliceOf(node, x, 2); });
}

void ResizeGrad(const NodeContext& node) {
  const Value gradient = node.input(0);
  setAdjoint(node, gradient, node.input(1).shape(), [&](Value x) { return resize(node, x, 3, gradient.shape()); });
}

// Convolution and pooling.

void setBiasGradient(const NodeContext& node, const Shape& expected) {
  const Value gradient = node.input(0);
  require(gradient.shape() == expected, "expected a gradient of shape ", expected);
  node.setOutput(2, reshape(sum(gradient, axesAroundChannels(gradient)), {gradient.size(1)}));
}

void ConvGrad(const NodeContext& node) {
  const Value gradient = node.input(0);
  const Value x = node.input(1);
  const Value weights = node.input(2);
  const Windows windows = convolutionWindows(node, x, weights);
  setBiasGradient(node, joined({x.size(0), weights.size(0)}, windows.positions));
  if (node.wantsOutput(1)) node.setOutput(1, convolutionWeightGradient(x, gradient, windows));
  if (node.wantsOutput(0))
    node.setOutput(transposedConvolution(gradient, weights, windows, sublist(x.shape(), 2, x.rank())));
}

void ConvTransposeGrad(const NodeContext& node) {
  const Value gradient = node.input(0);
  const Value x = node.input(1);
  const Value weights = node.input(2);
  Shape spatial;
  const Windows windows = transposedConvolutionWindows(node, x, weights, spatial);
  setBiasGradient(node, joined({x.size(0), weights.size(1) * windows.groups}, spatial));
  if (node.wantsOutput(1)) node.setOutput(1, convolutionWeightGradient(gradient, x, windows));
  if (node.wantsOutput(0)) node.setOutput(convolution(gradient, weights, windows));
}

// A pool's gradient node has neither the pool's input nor its shape, so these find the pool itself.

void MaxPoolGrad(const NodeContext& node) {
  node.input(1);
  const onnx::Node* pool = node.lowering().producerOf(node.node().inputs[1]);
  require(pool != nullptr && pool->opType == "MaxPool", "its indices must come straight from a MaxPool");
  const NodeContext forward(node.lowering(), *pool);
  node.setOutput(maxPoolGradient(node.input(0), forward.input(0), poolWindows(forward, forward.input(0))));
}

/// The value that `gradient` belongs to is named before its "_grad"; a sum's terms have a number after that.
std::string forwardNameOf(const std::string& gradient) { return gradient.substr(0, gradient.rfind("_grad")); }

void AveragePoolGrad(const NodeContext& node) {
  const Value gradient = node.input(0);
  const onnx::Node* pool = node.lowering().producerOf(forwardNameOf(node.node().inputs[0]));
  const Value x = pool != nullptr && pool->opType == "AveragePool"
                      ? NodeContext(node.lowering(), *pool).input(0)
                      : node.lowering().value(forwardNameOf(node.node().outputs[0]));
  const Windows windows = poolWindows(node, x);
  require(gradient.shape() == joined(sublist(x.shape(), 0, 2), windows.positions), "it does not fit the pool of ",
          x.shape());
  node.setOutput(sumPoolGradient(gradient * averagePoolScale(node, x), windows, sublist(x.shape(), 2, x.rank())));
}

// Normalisation. The inputs are the gradient, X, the scale, and the statistics that the forward node saved.

void setScaleGradients(const NodeContext& node, Value normalized, Value scale) {
  node.setOutput(1, reshape(sumToShape(node.input(0) * normalized, scale.shape()), node.input(2).shape()));
  node.setOutput(2, reshape(sumToShape(node.input(0), scale.shape()), node.input(2).shape()));
}

void BatchNormalizationGrad(const NodeContext& node) {
  const Value x = node.input(1);
  const Value scale = perChannel(node.input(2), x);
  const Value inverseDeviation = perChannel(node.input(4), x);
  const Value normalized = (x - perChannel(node.input(3), x)) * inverseDeviation;
  // The scale is constant along the axes, so it can wait until last, and the sums serve all three outputs.
  node.setOutput(normalizeGradient(node.input(0), normalized, inverseDeviation * scale, axesAroundChannels(x)));
  setScaleGradients(node, normalized, scale);
}

void LayerNormalizationGrad(const NodeContext& node) {
  const Value x = node.input(1);
  const Value normalized = (x - node.input(3)) * node.input(4);
  node.setOutput(normalizeGradient(node.input(0) * node.input(2), normalized, node.input(4), trailingAxes(node, x)));
  setScaleGradients(node, normalized, node.input(2));
}

void SimplifiedLayerNormalizationGrad(const NodeContext& node) {
  const Value normalized = node.input(1) * node.input(3);
  const Value scaled = node.input(0) * node.input(2);
  node.setOutput((scaled - normalized * mean(scaled * normalized, trailingAxes(node, normalized))) * node.input(3));
  setScaleGradients(node, normalized, node.input(2));
}

}  // namespace

Operators poolGradientOperators() {
  static constexpr Operator kOperators[] = {
      {"AveragePoolGrad", AveragePoolGrad, "dY", kAveragePoolAttributes},
      {"MaxPoolGrad", MaxPoolGrad, "dY Indices", kMaxPoolAttributes},
  };
  return kOperators;
}

Operators gradientOperators() {
  static constexpr Operator kOperators[] = {
      {"BatchNormalizationGrad", BatchNormalizationGrad, "dY X scale mean inv_std -> dX dscale dB",
       kBatchNormalizationAttributes},
      {"BiasFastGeluGrad_dX", FastGeluGrad, "dY X B"},
      {"BiasGeluGrad_dX", GeluGrad, "dY X B"},
      {"BroadcastGradientArgs", BroadcastGradientArgs, "a_shape b_shape -> a_axes b_axes"},
      {"ConvGrad", ConvGrad, "dY X W -> dX dW dB", kConvolutionAttributes},
      {"ConvTransposeGrad", ConvTransposeGrad, "dY X W -> dX dW dB", kTransposedConvolutionAttributes},
      {"DivGrad", DivGrad, "dY A B -> dA dB"},
      {"DropoutGrad", DropoutGrad, "dy mask ratio training_mode", "ratio seed"},
      {"FakeQuantGrad", FakeQuantGrad, "dY gradient_mask"},
      {"FastGeluGrad", FastGeluGrad, "dY X"},
      {"GatherElementsGrad", GatherElementsGrad, "dY shape indices", "axis"},
      {"GatherGrad", GatherGrad, "shape indices dY", "axis"},
      {"GatherNDGrad", GatherNDGrad, "shape indices update", "batch_dims"},
      {"GeluGrad", GeluGrad, "dY X"},
      {"LayerNormalizationGrad", LayerNormalizationGrad, "dY X scale mean inv_std_dev -> dX dscale dB",
       kLayerNormalizationAttributes},
      {"LeakyReluGrad", LeakyReluGrad, "dY Y", "alpha"},
      {"LogSoftmaxGrad", LogSoftmaxGrad<false>, "dY Y", "axis"},
      {"LogSoftmaxGrad_13", LogSoftmaxGrad<true>, "dY Y", "axis"},
      {"QuickGeluGrad", QuickGeluGrad, "dY X", "alpha"},
      {"ReluGrad", ReluGrad, "dY X"},
      {"ResizeGrad", ResizeGrad, "dY X roi scales", kResizeAttributes},
      {"SigmoidGrad", SigmoidGrad, "dY Y"},
      {"SimplifiedLayerNormalizationGrad", SimplifiedLayerNormalizationGrad, "dY X scale inv_std_var -> dX dscale",
       kLayerNormalizationAttributes},
      {"SliceGrad", SliceGrad, "dY shape starts ends axes steps"},
      {"SoftmaxCrossEntropyLossGrad", SoftmaxCrossEntropyLossGrad, "dY log_prob label weight", kLossAttributes},
      {"SoftmaxCrossEntropyLossInternalGrad", SoftmaxCrossEntropyLossGrad, "dY log_prob label weight ignore_index bias",
       kInternalLossAttributes},
      {"SoftmaxGrad", SoftmaxGrad<false>, "dY Y", "axis"},
      {"SoftmaxGrad_13", SoftmaxGrad<true>, "dY Y", "axis"},
      {"TanhGrad", TanhGrad, "dY Y"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
