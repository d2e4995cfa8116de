// Matrix products, convolutions and pools.
#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

Value withBias(const NodeContext& node, Value y) { return node.hasInput(2) ? y + perChannel(node.input(2), y) : y; }

void MatMul(const NodeContext& node) { node.setOutput(matmul(node.input(0), node.input(1))); }

void Gemm(const NodeContext& node) {
  const auto matrix = [&](size_t index, std::string_view transposed) {
    require(node.input(index).rank() == 2, "its input ", index, " must be a matrix");
    return node.flag(transposed) ? transposeMatrices(node.input(index)) : node.input(index);
  };
  const Value product = matmul(matrix(0, "transA"), matrix(1, "transB")) * node.number("alpha", 1);
  const double beta = node.number("beta", 1);
  node.setOutput(node.hasInput(2) && beta != 0 ? product + broadcast(node.input(2) * beta, product.shape()) : product);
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
      {"Conv", Conv},
      {"ConvTranspose", ConvTranspose},
      {"Gemm", Gemm},
      {"GlobalAveragePool", GlobalAveragePool},
      {"GlobalMaxPool", GlobalMaxPool},
      {"MatMul", MatMul},
      {"MaxPool", MaxPool},
  };
  return kOperators;
}

}  // namespace gradlet::lower
