// Quantization. Levels are computed on as float32. In training, those of activations also stay float32, and
// rounding passes the gradient straight through.
#include <algorithm>
#include <cmath>

#include "ir/decoding.h"
#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

bool keepsFloats(const NodeContext& node) { return node.lowering().settings().precision != Precision::AsDeclared; }

/// The numbers of `forward`, with the gradient of `x`.
Value straightThrough(Value x, Value forward) { return stopGradient(forward) + (x - stopGradient(x)); }

/// A scale or a zero point, for a whole tensor, for each position along `axis`, or for blocks along it.
Value spread(const NodeContext& node, Value setting, Value x, int64_t axis) {
  if (!setting) return node.builder().scalar(DType::Float32, 0);
  setting = asFloats(setting);
  if (setting.size() == 1) return reshape(setting, {});
  if (const int64_t blockSize = node.integer("block_size", 0); blockSize != 0)
    return broadcast(spreadBlocks(setting, axis, blockSize, x.size(axis)), x.shape());
  Shape shape(x.rank(), 1);
  shape[normalizeAxis(axis, x.rank())] = x.size(axis);
  return reshape(setting, shape);
}

/// (x - zeroPoint) * scale, with settings as `spread` takes them. Either may be absent.
Value dequantized(const NodeContext& node, Value x, Value scale, Value zeroPoint, int64_t axis) {
  // This also checks their shapes, and costs nothing unless it is used.
  const Value shifted = asFloats(x) - spread(node, zeroPoint, x, axis);
  const Value expanded = scale ? shifted * spread(node, scale, x, axis) : shifted;
  Shape block = x.shape();
  if (const Value setting = scale ? scale : zeroPoint; setting && setting.size() > 1) {
    const int64_t blockSize = node.integer("block_size", 0);
    if (blockSize > 0) std::ranges::fill(block, 1);
    block[normalizeAxis(axis, x.rank())] = std::min(std::max<int64_t>(blockSize, 1), x.size(axis));
  }
  const Value decoded = decode(x, scale, zeroPoint, block);
  return decoded ? decoded : expanded;
}

/// `steps` are in units of the scale.
Value quantized(const NodeContext& node, Value steps, Value zeroPoint, DType type) {
  if (isFloat(type) && !node.flag("saturate", true)) return storedAs(node, steps + zeroPoint, type);
  if (!isFloat(type)) {
    // An infinity would make NaN of the straight-through sum.
    constexpr double kBeyondLevels = 1e10;
    steps = clamp(steps, -kBeyondLevels, kBeyondLevels);
    steps = keepsFloats(node) ? straightThrough(steps, round(steps)) : round(steps);
  }
  return storedAs(node, clamp(steps + zeroPoint, lowestOf(type), highestOf(type)), type);
}

/// float32 holds whole numbers up to 2^24, so a long sum of products is exact only if it takes a few bits of
/// `a` at a time. The elements of both are within 255 of zero.
Value exactProduct(const NodeContext& node, Value a, Value b, int64_t depth, FunctionRef<Value(Value, Value)> product) {
  if (keepsFloats(node)) return product(a, b);
  const double base = std::exp2(std::floor(std::log2(0x1p24 / 255 / static_cast<double>(std::max<int64_t>(depth, 1)))));
  if (base < 2) return cast(product(cast(a, DType::Float64), cast(b, DType::Float64)), DType::Int32);
  Value result = node.builder().scalar(DType::Int32, 0);
  for (double place = 1;; place *= base) {
    if (place * base >= 256) return result + cast(product(a, b), DType::Int32) * place;
    const Value higher = floor(a * (1 / base));
    result = result + cast(product(a - higher * base, b), DType::Int32) * place;
    a = higher;
  }
}

/// A vector has one entry for each row.
Value perRow(Value setting) { return setting.rank() == 1 && setting.size() > 1 ? withAxis(setting, -1) : setting; }

Value convolveLevels(const NodeContext& node, Value x, Value xZero, Value weights, Value weightsZero) {
  Windows windows = convolutionWindows(node, x, weights);
  windows.isExact = true;
  return exactProduct(
      node, asFloats(x) - spread(node, xZero, x, 1), asFloats(weights) - spread(node, weightsZero, weights, 0),
      elementCount(weights.shape(), 1, weights.rank()), [&](Value a, Value b) { return convolution(a, b, windows); });
}

/// For the QLinear operators, whose inputs 6 and 7 are the result's scale and zero point.
void setRequantized(const NodeContext& node, Value sums, Value scale) {
  const Value steps = asFloats(sums) * (scale / spread(node, node.input(6), sums, -1));
  node.setOutput(quantized(node, steps, spread(node, node.input(7), sums, -1), node.input(7).type()));
}

void DynamicQuantizeLinear(const NodeContext& node) {
  const Quantized result = quantizeDynamically(node, node.input(0));
  node.setOutput(result.levels);
  node.setOutput(1, result.scale);
  node.setOutput(2, result.zeroPoint);
}

void MatMulInteger(const NodeContext& node) {
  node.setOutput(multiplyLevels(node, node.input(0), node.optionalInput(2), node.input(1), node.optionalInput(3)));
}

void ConvInteger(const NodeContext& node) {
  node.setOutput(convolveLevels(node, node.input(0), node.optionalInput(2), node.input(1), node.optionalInput(3)));
}

void QLinearMatMul(const NodeContext& node) {
  setRequantized(node, multiplyLevels(node, node.input(0), node.input(2), node.input(3), node.input(5)),
                 perRow(asFloats(node.input(1))) * asFloats(node.input(4)));
}

void QLinearConv(const NodeContext& node) {
  Value sums = convolveLevels(node, node.input(0), node.input(2), node.input(3), node.input(5));
  if (node.hasInput(8)) sums = sums + perChannel(cast(node.input(8), sums.type()), sums);
  setRequantized(node, sums, spread(node, node.input(1), sums, 1) * spread(node, node.input(4), sums, 1));
}

}  // namespace

Value storedAs(const NodeContext& node, Value x, DType type) {
  if (!keepsFloats(node) || x.node().isConstant) return cast(x, type);
  return isFloat(type) ? straightThrough(x, asFloats(cast(x, type))) : x;
}

Value spreadBlocks(Value blocks, int64_t axis, int64_t blockSize, int64_t size) {
  axis = normalizeAxis(axis, blocks.rank());
  require(blockSize > 0 && blocks.size(axis) == divideRoundingUp(size, blockSize),
          "it needs a scale for each block of ", blockSize, " among ", size, " elements");
  Shape repeated = blocks.shape();
  repeated.insert(repeated.begin() + axis + 1, std::min(blockSize, size));
  return sliceAxis(mergeAxes(broadcast(withAxis(blocks, axis + 1), repeated), axis), axis, 0, size);
}

Quantized quantizeDynamically(const NodeContext& node, Value x) {
  const auto extreme = [&](ScalarOp op) {
    return map(op, reshape(reduce(op, stopGradient(x), range(0, x.rank())), {}), 0);
  };
  const Value width = extreme(ScalarOp::Max) - extreme(ScalarOp::Min);
  const Value scale = select(equal(width, 0), 1, width / 255);
  const Value zeroPoint = round(clamp(-extreme(ScalarOp::Min) / scale, 0, 255));
  const Value levels = clamp(round(x / scale) + zeroPoint, 0, 255);
  if (keepsFloats(node)) return {straightThrough(x / scale, levels), scale, zeroPoint};
  return {cast(levels, DType::Uint8), scale, cast(zeroPoint, DType::Uint8)};
}

Value multiplyLevels(const NodeContext& node, Value a, Value aZero, Value b, Value bZero) {
  const bool isInteger = !isTinyFloat(b.type());
  a = aZero ? asFloats(a) - perRow(asFloats(aZero)) : asFloats(a);
  const bool isPerMatrix = bZero && (bZero.rank() > 1 || b.rank() < 2);
  b = isPerMatrix ? asFloats(b) - asFloats(bZero) : dequantized(node, b, {}, bZero, -1);
  if (!isInteger) return matmul(a, b);
  return exactProduct(node, a, b, a.size(-1), [](Value left, Value right) { return matmul(left, right); });
}

void lowerQuantizeLinear(const NodeContext& node) {
  const Value x = node.input(0);
  const int64_t axis = node.integer("axis", 1);
  const DType scaleType = node.input(1).type();
  const DType precision = node.type("precision", isShortFloat(scaleType) ? scaleType : DType::Float32);
  const Value steps = cast(x, precision) / cast(spread(node, node.input(1), x, axis), precision);
  // In training, a zero point that DynamicQuantizeLinear made is float32.
  const bool tellsType = node.hasInput(2) && node.input(2).type() != DType::Float32;
  const DType type = node.type("output_dtype", tellsType ? node.input(2).type() : DType::Uint8);
  require(sizeOf(type) <= 2 || !isFloat(type), "it cannot quantize to ", type);
  node.setOutput(quantized(node, asFloats(steps), spread(node, node.optionalInput(2), x, axis), type));
}

void lowerDequantizeLinear(const NodeContext& node) {
  const Value x = node.input(0);
  const int64_t axis = node.integer("axis", 1);
  const Value values = dequantized(node, x, node.input(1), node.optionalInput(2), axis);
  const DType scaleType = node.input(1).type();
  node.setOutput(cast(values, node.type("output_dtype", isShortFloat(scaleType) ? scaleType : DType::Float32)));
}

Operators quantizationOperators() {
  static constexpr Operator kOperators[] = {
      {"ConvInteger", ConvInteger, "x w (x_zero_point) (w_zero_point)", kConvolutionAttributes},
      {"DequantizeLinear", lowerDequantizeLinear, "x (x_scale) (x_zero_point)", "axis block_size output_dtype"},
      {"DynamicQuantizeLinear", DynamicQuantizeLinear, "x -> y y_scale y_zero_point"},
      {"MatMulInteger", MatMulInteger, "A B (a_zero_point) (b_zero_point)"},
      {"QLinearConv", QLinearConv, "x (x_scale) (x_zero_point) w (w_scale) (w_zero_point) (y_scale) (y_zero_point) (B)",
       kConvolutionAttributes},
      {"QLinearMatMul", QLinearMatMul,
       "a (a_scale) (a_zero_point) b (b_scale) (b_zero_point) (y_scale) (y_zero_point)"},
      {"QuantizeLinear", lowerQuantizeLinear, "x (y_scale) (y_zero_point)",
       "axis block_size output_dtype precision saturate"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
