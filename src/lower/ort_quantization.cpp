// ONNX Runtime's operators on quantized weights. The compiler expands each weight just before a product
// reads it, and again for the gradient, so that only the packed form stays in memory.
#include <cmath>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

Value asFloats(Value x) { return cast(x, DType::Float32); }

/// The codes in each uint8, lowest bits first, as float32 along a new first axis.
Value codesOf(Value bytes, int64_t bits) {
  require(bytes.type() == DType::Uint8, "its packed values must be uint8");
  if (bits == 8) return withAxis(asFloats(bytes), 0);
  const Tensor shifts(DType::Float32, joined({8 / bits}, Ints(bytes.rank(), 1)));
  for (int64_t i = 0; i < shifts.size(); ++i) shifts.setNumber(i, std::ldexp(1, static_cast<int>(-i * bits)));
  const Value shifted = floor(asFloats(bytes) * bytes.builder().constant(shifts));
  const double range = 1 << bits;
  return shifted - floor(shifted * (1 / range)) * range;
}

/// The first `count` codes along the last axis.
Value unpacked(Value bytes, int64_t bits, int64_t count) {
  return sliceAxis(mergeAxes(moveAxis(codesOf(bytes, bits), 0, -1), -2), -1, 0, count);
}

void MatMulNBits(const NodeContext& node) {
  const Value x = node.input(0);
  const int64_t bits = node.integer("bits", 4);
  const int64_t outputs = node.integer("N");
  const int64_t blockSize = node.integer("block_size");
  require(blockSize >= 8 && blockSize <= kMaxElements && x.size(-1) == node.integer("K") && outputs > 0,
          "its sizes do not fit its input");
  if (node.input(1).size() == 0) {
    // Empty weights stand for a projection that was left out.
    const Value y = filled(node.builder(), x.type(), joined(sublist(x.shape(), 0, x.rank() - 1), {outputs}), 0);
    return node.setOutput(node.hasInput(5) ? y + node.input(5) : y);
  }
  const int64_t blocks = divideRoundingUp(x.size(-1), blockSize);
  Value zeros = node.builder().scalar(DType::Float32, 1 << (bits - 1));
  if (const Value given = node.optionalInput(3)) {
    const Value rows = reshape(given, {outputs, given.size() / outputs});
    zeros = reshape(isFloat(given.type()) ? asFloats(rows) : unpacked(rows, bits, blocks), {outputs, blocks, 1});
  }
  const Value codes = codesOf(reshape(node.input(1), {outputs, blocks, blockSize * bits / 8}), bits);
  const Value weights = (codes - zeros) * reshape(asFloats(node.input(2)), {outputs, blocks, 1});

  // The weights' columns are now sorted by their place in a byte. It is cheaper to sort those of x to match.
  const Value padded = padAxis(asFloats(x), -1, 0, blocks * blockSize - x.size(-1));
  const Value sorted = contiguous(mergeAxes(transposeMatrices(splitAxis(padded, -1, blocks * codes.size(-1))), -2));
  const Value y = cast(matmul(sorted, transposeMatrices(mergeAxes(moveAxis(weights, 0, 1), 1, 3))), x.type());
  node.setOutput(node.hasInput(5) ? y + node.input(5) : y);
}

/// The values of the 4-bit codes of bitsandbytes: FP4, then NF4.
constexpr float kCodeValues[2][16] = {
    {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F, 0, -1.0F / 192, -2.0F / 3, -1, -1.0F / 3, -0.5F,
     -1.0F / 6, -0.25F},
    {-1, -0.6961928F, -0.5250731F, -0.3949175F, -0.2844414F, -0.1847734F, -0.09105004F, 0, 0.0795803F, 0.1609302F,
     0.2461123F, 0.3379152F, 0.4407098F, 0.562617F, 0.7229568F, 1}};

void MatMulBnb4(const NodeContext& node) {
  const Shape shape{node.integer("N"), node.integer("K")};
  const int64_t count = elementCount(shape);
  const Value table = node.constant(Tensor::fromFloats(kCodeValues[node.flag("quant_type") ? 1 : 0]));
  const auto flat = [&](size_t index) { return reshape(node.input(index), {node.input(index).size()}); };
  // Here the first code of a byte is in its high half.
  const Value codes = mergeAxes(transposeMatrices(flip(codesOf(flat(1), 4), 0)), 0);
  const Value values = gather(table, cast(sliceAxis(codes, 0, 0, count), DType::Int64), 0);
  const int64_t blockSize = node.integer("block_size");
  require(blockSize > 0, "its block_size is ", blockSize);
  const Value scales = sliceAxis(flat(2), 0, 0, divideRoundingUp(count, blockSize));
  const Value weights = reshape(cast(values, scales.type()) * spreadBlocks(scales, 0, blockSize, count), shape);
  node.setOutput(matmul(node.input(0), node.flag("transB", true) ? transposeMatrices(weights) : weights));
}

void GatherBlockQuantized(const NodeContext& node) {
  const Value data = node.input(0);
  const int64_t axis = normalizeAxis(node.integer("gather_axis", 0), data.rank());
  const int64_t blockAxis = normalizeAxis(node.integer("quantize_axis", 1), data.rank());
  const Value indices = checkedAgainst(node, 1, node.input(1), data.size(axis));
  const auto take = [&](Value x) {
    if (x.size(axis) == 1 && data.size(axis) != 1 && isFloat(data.type())) return x;  // all rows share these scales
    require(x.size(axis) == data.size(axis), "its scales or zero points do not fit its data");
    return gather(x, reshape(indices, {indices.size()}), axis);
  };
  // Only the rows that are asked for are expanded, unless the blocks lie across them.
  const auto early = [&](size_t index) { return axis == blockAxis ? node.input(index) : take(node.input(index)); };

  const bool isPacked = data.type() == DType::Uint8;
  const int64_t bits = node.integer("bits", 4);
  const Value levels = isPacked ? unpacked(early(0), bits, data.size(-1) * 8 / bits) : asFloats(early(0));
  const Value scales = early(2);
  const auto spread = [&](Value blocks) {
    // A block size of 0 makes one block of the whole axis.
    const int64_t size = levels.size(blockAxis);
    return spreadBlocks(asFloats(blocks), blockAxis,
                        node.flag("block_size", true) ? node.integer("block_size", 128) : size, size);
  };
  Value zeros = scalarLike(levels, isPacked ? 1 << (bits - 1) : 0);
  if (node.hasInput(3)) zeros = spread(isPacked ? unpacked(early(3), bits, scales.size(-1)) : early(3));
  Value values = cast((levels - zeros) * spread(scales), scales.type());
  if (axis == blockAxis) values = take(values);
  node.setOutput(reshape(values, joined(joined(sublist(values.shape(), 0, axis), indices.shape()),
                                        sublist(values.shape(), axis + 1, values.rank()))));
}

void setScaled(const NodeContext& node, Value sums, Value scale, size_t biasInput) {
  const Value y = cast(asFloats(sums) * asFloats(scale), scale.type());
  node.setOutput(node.hasInput(biasInput) ? y + node.input(biasInput) : y);
}

void DynamicQuantizeMatMul(const NodeContext& node) {
  const Quantized x = quantizeDynamically(node, node.input(0));
  setScaled(node, multiplyLevels(node, x.levels, x.zeroPoint, node.input(1), node.optionalInput(3)),
            x.scale * node.input(2), 4);
}

void MatMulIntegerToFloat(const NodeContext& node) {
  setScaled(node, multiplyLevels(node, node.input(0), node.optionalInput(4), node.input(1), node.optionalInput(5)),
            node.input(2) * node.input(3), 6);
}

}  // namespace

Operators ortQuantizationOperators() {
  static constexpr Operator kOperators[] = {
      {"DequantizeLinear", lowerDequantizeLinear, "x (x_scale) (x_zero_point)", "axis"},
      {"DynamicQuantizeMatMul", DynamicQuantizeMatMul, "A (B) (b_scale) (b_zero_point) bias"},
      {"GatherBlockQuantized", GatherBlockQuantized, "(data) (indices) (scales) (zero_points)",
       "bits=4|2|8 block_size gather_axis quantize_axis"},
      {"MatMulBnb4", MatMulBnb4, "A (B) (absmax)", "K N block_size quant_type=0|1 training_mode transB"},
      {"MatMulIntegerToFloat", MatMulIntegerToFloat, "A (B) (a_scale) (b_scale) (a_zero_point) (b_zero_point) bias"},
      {"MatMulNBits", MatMulNBits, "A (B) (scales) (zero_points) !g_idx bias",
       "K N accuracy_level bits=4|2|8 block_size weight_prepacked=0"},
      {"QuantizeLinear", lowerQuantizeLinear, "x (y_scale) (y_zero_point)", "axis"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
