// Matrix products, convolutions and pools.
#include "ir/spelled_attention.h"
#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

Value withBias(const NodeContext& node, Value y) { return node.hasInput(2) ? y + perChannel(node.input(2), y) : y; }

void MatMul(const NodeContext& node) {
  // The plain product checks the shapes, and costs nothing if it goes unused.
  const Value product = matmul(node.input(0), node.input(1));
  const Value attention = recognizeAttention(node.input(0), node.input(1));
  node.setOutput(attention ? attention : product);
}

/// The right operand is packed, and transposed if need be, while the left one can be read in place. So weights
/// that are stored by output go on the left when the batch is much the smaller of the two. A single row has
/// a kernel of its own, which packs nothing.
Value multiplyBatch(Value batch, Value weights) {
  constexpr int64_t kSmallBatch = 128;
  const bool swaps = weights.op() == Op::Transpose && batch.size(0) > 1 && batch.size(0) <= kSmallBatch &&
                     weights.size(1) >= 4 * batch.size(0);
  return swaps ? transposeMatrices(matmul(transposeMatrices(weights), transposeMatrices(batch)))
               : matmul(batch, weights);
}

void Gemm(const NodeContext& node) {
  const Value a = node.flag("transA") && node.input(0).rank() > 1 ? transposeMatrices(node.input(0)) : node.input(0);
  require(node.input(1).rank() == 2, "its input 1 must be a matrix");
  require(a.rank() == 2 || node.opset() >= 29, "its input 0 must be a matrix");
  const Value b = node.flag("transB") ? transposeMatrices(node.input(1)) : node.input(1);
  const DType type = node.input(0).type();
  const auto scaled = [&](Value x, double factor) { return (isFloat(type) ? x : cast(x, DType::Float64)) * factor; };
  Value result = scaled(a.rank() == 2 ? multiplyBatch(a, b) : matmul(a, b), node.number("alpha", 1));
  const double beta = node.number("beta", 1);
  if (node.hasInput(2) && beta != 0) result = result + broadcast(scaled(node.input(2), beta), result.shape());
  node.setOutput(cast(result, type));
}

void Conv(const NodeContext& node) {
  const Value x = node.input(0);
  node.setOutput(withBias(node, convolution(x, node.input(1), convolutionWindows(node, x, node.input(1)))));
}

void ConvTranspose(const NodeContext& node) {
  Shape spatial;
  const Windows windows = transposedConvolutionWindows(node, node.input(0), node.input(1), spatial);
  node.setOutput(withBias(node, transposedConvolution(node.input(0), node.input(1), windows, spatial)));
}

void MaxPool(const NodeContext& node) {
  const Value x = node.input(0);
  const Windows windows = poolWindows(node, x);
  node.setOutput(maxPool(x, windows));
  if (!node.wantsOutput(1)) return;

  const bool isColumnMajor = node.flag("storage_order");
  Ints planeStrides;
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    planeStrides.push_back(isColumnMajor ? elementCount(x.shape(), 2, axis)
                                         : elementCount(x.shape(), axis + 1, x.rank()));
  }
  const Value planes = reshape(iota(node.builder(), DType::Int64, elementCount(x.shape(), 0, 2)),
                               joined(sublist(x.shape(), 0, 2), Ints(windows.rank(), 1)));
  node.setOutput(1, maxPoolPositions(x, windows, planeStrides) +
                        planes * static_cast<double>(elementCount(x.shape(), 2, x.rank())));
}

void AveragePool(const NodeContext& node) {
  const Value x = node.input(0);
  node.setOutput(sumPool(x, poolWindows(node, x)) * averagePoolScale(node, x));
}

void GlobalAveragePool(const NodeContext& node) { node.setOutput(mean(node.input(0), range(2, node.input(0).rank()))); }

void GlobalMaxPool(const NodeContext& node) {
  node.setOutput(reduce(ScalarOp::Max, node.input(0), range(2, node.input(0).rank())));
}

void LpPool(const NodeContext& node) {
  const Value x = node.input(0);
  const int64_t p = node.integer("p", 2);
  node.setOutput(rootOfSums(sumPool(sizeToPower(x, p), poolWindows(node, x)), p));
}

void GlobalLpPool(const NodeContext& node) {
  const int64_t p = node.integer("p", 2);
  node.setOutput(rootOfSums(sum(sizeToPower(node.input(0), p), range(2, node.input(0).rank())), p));
}

void MaxUnpool(const NodeContext& node) {
  const Value x = node.input(0);
  require(node.input(1).shape() == x.shape(), "its indices do not have the shape of its input");
  const Shape shape = node.hasInput(2)
                          ? node.intsInput(2)
                          : joined(sublist(x.shape(), 0, std::min<int64_t>(x.rank(), 2)), unpooledSize(node, x));
  const int64_t size = elementCount(shape);
  const Value spread = scatterOver(filled(node.builder(), x.type(), {1, size, 1}, 0), reshape(x, {1, x.size(), 1}),
                                   checkedAgainst(node, 1, node.input(1), size));
  node.setOutput(reshape(spread, shape));
}

/// Adding the columns back into an image is a transposed convolution whose filters each hold a single one.
void Col2Im(const NodeContext& node) {
  const Value columns = node.input(0);
  const Shape spatial = node.intsInput(1);
  const Ints kernel = node.intsInput(2);
  const int64_t taps = elementCount(kernel);
  require(columns.rank() == 3 && taps > 0, "its input must have three axes, and its blocks a size");
  require(columns.size(1) % taps == 0, "its input's second axis must be a multiple of ", taps, ", the size of a block");
  elementCount(Ints{taps, taps});
  const Shape leading{columns.size(0), columns.size(1) / taps};
  const auto tap = [&](int64_t axis) { return iota(node.builder(), DType::Int64, taps, axis, 2); };
  const Value filters = reshape(cast(equal(tap(0), tap(1)), columns.type()), joined({taps, 1}, kernel));
  const Windows windows =
      convolutionWindows(node, filled(node.builder(), columns.type(), joined(leading, spatial), 0), filters);
  const Value patches = reshape(columns, joined({leading[0] * leading[1], taps}, windows.positions));
  node.setOutput(reshape(transposedConvolution(patches, filters, windows, spatial), joined(leading, spatial)));
}

void CausalConvWithState(const NodeContext& node) {
  const Value x = node.input(0);
  const int64_t kernel = node.input(1).size(2);
  const int64_t dilation = node.integer("dilation", 1);
  const int64_t history = (kernel - 1) * dilation;
  const Value whole = node.hasInput(3) ? concat({node.input(3), x}, 2) : padAxis(x, 2, history, 0);
  require(x.rank() == 3 && kernel > 0 && dilation > 0 && whole.size(2) == x.size(2) + history,
          "its state does not fit its kernel");
  node.setOutput(1, sliceAxis(whole, 2, x.size(2), history));
  if (x.size() == 0) return node.setOutput(x);
  const Windows windows{.kernel = {kernel},
                        .strides = {1},
                        .dilations = {dilation},
                        .padsBefore = {0},
                        .positions = {x.size(2)},
                        .groups = x.size(1)};
  const Value y = withBias(node, convolution(whole, node.input(1), windows));
  node.setOutput(node.choice("activation") == 0 ? y : y * sigmoid(y));
}

/// Every group multiplies every row, and each row then takes the results that it selected.
void GroupedMatMul(const NodeContext& node) {
  const Value x = node.input(0);
  const Value weights = node.flag("transB") ? transposeMatrices(node.input(1)) : node.input(1);
  require(x.rank() == 2 && weights.rank() == 3 && node.input(2).rank() == 2 && node.input(2).size(0) == x.size(0),
          "it needs a matrix, a stack of matrices, and a row of indices for each row");
  const Value groups =
      checkedRange(node.input(2), 0, weights.size(0), 0,
                   text("The groups of the ", node.node().describe(), " must be below ", weights.size(0)));
  const Value rows = groups * static_cast<double>(x.size(0)) + iota(node.builder(), DType::Int64, x.size(0), 0, 2);
  Value all = matmul(widened(x), widened(weights));
  if (node.hasInput(3)) all = all + withAxis(widened(node.input(3)), 1);
  node.setOutput(cast(gather(mergeAxes(all, 0), rows, 0), x.type()));
}

}  // namespace

Value perChannel(Value vector, Value x) {
  require(x.rank() >= 2 && vector.shape() == Shape{x.size(1)}, "expected one value for each channel of ", x.shape(),
          ", but found shape ", vector.shape());
  return reshape(vector, joined({1, x.size(1)}, Ints(x.rank() - 2, 1)));
}

Ints axesAroundChannels(Value x) { return joined({0}, range(2, x.rank())); }

Operators layerOperators() {
  static constexpr Operator kOperators[] = {
      {"AveragePool", AveragePool, "X", kAveragePoolAttributes},
      {"CausalConvWithState", CausalConvWithState, "input weight bias past_state -> output present_state",
       "activation=none|silu|swish dilation"},
      {"Col2Im", Col2Im, "input (image_shape) (block_shape)", "dilations pads strides"},
      {"Conv", Conv, "X W B", kConvolutionAttributes},
      {"ConvTranspose", ConvTranspose, "X W B", kTransposedConvolutionAttributes},
      {"Gemm", Gemm, "A B C", "alpha beta transA transB"},
      {"GlobalAveragePool", GlobalAveragePool, "X"},
      {"GlobalLpPool", GlobalLpPool, "X", "p"},
      {"GlobalMaxPool", GlobalMaxPool, "X"},
      {"GroupedMatMul", GroupedMatMul, "input weights (group_indices) bias", "transB"},
      {"LpPool", LpPool, "X",
       "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode dilations kernel_shape p pads strides"},
      {"MatMul", MatMul, "A B"},
      {"MaxPool", MaxPool, "X -> Y Indices", kMaxPoolAttributes},
      {"MaxUnpool", MaxUnpool, "X (I) (output_shape)", "kernel_shape pads strides"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
