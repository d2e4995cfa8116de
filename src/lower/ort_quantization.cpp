// ONNX Runtime's operators on quantized weights. Products and gathers read the packed form where it lies.
#include <algorithm>

#include "ir/decoding.h"
#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

/// All the codes in each row of uint8, as float32.
Value unpackRows(Value bytes, int64_t bits) {
  require(bytes.rank() > 0, "its packed values must have an axis");
  Shape shape = bytes.shape();
  shape.back() *= 8 / bits;
  return unpack(bytes, bits == 8 ? DType::Uint8 : (bits == 4 ? DType::Uint4 : DType::Uint2), std::move(shape));
}

/// (levels - zeros) * scales, with one of each for every `blockSize` elements along `axis`. `zeros` may be a scalar.
Value dequantizeBlocks(Value levels, Value scales, Value zeros, int64_t axis, int64_t blockSize) {
  const auto spread = [&](Value blocks) {
    if (blocks.rank() == 0) return asFloats(blocks);
    return broadcast(spreadBlocks(asFloats(blocks), axis, blockSize, levels.size(axis)), levels.shape());
  };
  // This also checks their shapes, and costs nothing unless it is used.
  const Value expanded = (asFloats(levels) - spread(zeros)) * spread(scales);
  Shape block(levels.rank(), 1);
  block[axis] = std::min(blockSize, levels.size(axis));
  const Value decoded = decode(levels, scales, zeros, block);
  return decoded ? decoded : expanded;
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
    zeros = isFloat(given.type()) ? reshape(rows, {outputs, blocks}) : sliceAxis(unpackRows(rows, bits), 1, 0, blocks);
  }
  require(blockSize * bits % 8 == 0, "its blocks must fill whole bytes");
  const Value levels = unpackRows(reshape(node.input(1), {outputs, blocks * blockSize * bits / 8}), bits);
  const Value weights = dequantizeBlocks(levels, reshape(node.input(2), {outputs, blocks}), zeros, 1, blockSize);
  const Value y = cast(matmul(asFloats(x), transposeMatrices(sliceAxis(weights, 1, 0, x.size(-1)))), x.type());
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
  const Value codes = mergeAxes(flip(unpackRows(withAxis(flat(1), 1), 4), 1), 0);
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
  const bool isPacked = data.type() == DType::Uint8;
  const int64_t bits = node.integer("bits", 4);
  const Value levels = isPacked ? unpackRows(data, bits) : data;
  const Value scales = node.input(2);
  // Only with float8 data may all rows share their scales.
  require(scales.rank() == data.rank() &&
              (scales.size(axis) == data.size(axis) || axis == blockAxis || isFloat(data.type())),
          "its scales or zero points do not fit its data");
  Value zeros = node.builder().scalar(DType::Float32, isPacked ? 1 << (bits - 1) : 0);
  if (node.hasInput(3))
    zeros = isPacked ? sliceAxis(unpackRows(node.input(3), bits), -1, 0, scales.size(-1)) : node.input(3);
  // A block size of 0 makes one block of the whole axis.
  const int64_t blockSize = node.flag("block_size", true) ? node.integer("block_size", 128) : levels.size(blockAxis);
  const Value table = dequantizeBlocks(levels, scales, zeros, blockAxis, blockSize);
  node.setOutput(cast(gather(table, indices, axis), scales.type()));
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
