// Matrix products, convolutions and pools.
#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

Value withBias(const NodeContext& node, Value y) { return node.hasInput(2) ? y + perChannel(node.input(2), y) : y; }

void MatMul(const NodeContext& node) { node.setOutput(matmul(node.input(0), node.input(1))); }

/// The right operand is packed, and transposed if need be, while the left one can be read in place. So weights
/// that are stored by output go on the left when the batch is much the smaller of the two.
Value multiplyBatch(Value batch, Value weights) {
  constexpr int64_t kSmallBatch = 128;
  const bool swaps =
      weights.op() == Op::Transpose && batch.size(0) <= kSmallBatch && weights.size(1) >= 4 * batch.size(0);
  return swaps ? transposeMatrices(matmul(transposeMatrices(weights), transposeMatrices(batch)))
               : matmul(batch, weights);
}

void Gemm(const NodeContext& node) {
  const auto matrix = [&](size_t index, std::string_view transposed) {
    require(node.input(index).rank() == 2, "its input ", index, " must be a matrix");
    return node.flag(transposed) ? transposeMatrices(node.input(index)) : node.input(index);
  };
  const DType type = node.input(0).type();
  const auto scaled = [&](Value x, double factor) { return (isFloat(type) ? x : cast(x, DType::Float64)) * factor; };
  Value result = scaled(multiplyBatch(matrix(0, "transA"), matrix(1, "transB")), node.number("alpha", 1));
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
  const Shape shape = joined(sublist(x.shape(), 0, std::min<int64_t>(x.rank(), 2)), unpooledSize(node, x));
  const int64_t size = elementCount(shape);
  const Value spread = scatterOver(filled(node.builder(), x.type(), {1, size, 1}, 0), reshape(x, {1, x.size(), 1}),
                                   checkedAgainst(node, 1, node.input(1), size));
  // A larger output_shape only adds zeros at the ends.
  Ints extra = node.hasInput(2) ? node.intsInput(2) : shape;
  require(extra.size() == shape.size() && elementCount(extra) >= size, "its output_shape is smaller than ", shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) extra[axis] -= shape[axis];
  node.setOutput(pad(reshape(spread, shape), Ints(shape.size()), extra));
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
  const Value whole = node.hasInput(3) ? concat({node.input(3), x}, 2) : padAxis(x, 2, kernel - 1, 0);
  require(x.rank() == 3 && kernel > 0 && whole.size(2) == x.size(2) + kernel - 1, "its state does not fit its kernel");
  const Windows windows{.kernel = {kernel},
                        .strides = {1},
                        .dilations = {1},
                        .padsBefore = {0},
                        .positions = {x.size(2)},
                        .groups = std::max<int64_t>(x.size(1), 1)};
  const Value y = withBias(node, convolution(whole, node.input(1), windows));
  node.setOutput(node.choice("activation", {"none", "silu", "swish"}) == 0 ? y : y * sigmoid(y));
  node.setOutput(1, sliceAxis(whole, 2, x.size(2), kernel - 1));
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
      {"AveragePool", AveragePool},
      {"CausalConvWithState", CausalConvWithState},
      {"Col2Im", Col2Im, kFirstInput},
      {"Conv", Conv},
      {"ConvTranspose", ConvTranspose},
      {"Gemm", Gemm},
      {"GlobalAveragePool", GlobalAveragePool},
      {"GlobalLpPool", GlobalLpPool},
      {"GlobalMaxPool", GlobalMaxPool},
      {"LpPool", LpPool},
      {"MatMul", MatMul},
      {"MaxPool", MaxPool},
      {"MaxUnpool", MaxUnpool, kFirstInput},
  };
  return kOperators;
}

}  // namespace gradlet::lower
