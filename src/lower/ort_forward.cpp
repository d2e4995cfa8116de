// The forward operators that ONNX Runtime's rewrites put into optimized models and training graphs.
#include "ir/activations.h"
#include "lower/families.h"
#include "train/optimizers.h"

namespace gradlet::lower {
namespace {

using namespace ir;

Value biased(const NodeContext& node) { return node.hasInput(1) ? node.input(0) + node.input(1) : node.input(0); }

void BiasGelu(const NodeContext& node) { node.setOutput(gelu(biased(node))); }
void FastGelu(const NodeContext& node) { node.setOutput(tanhGelu(biased(node))); }
void QuickGelu(const NodeContext& node) { node.setOutput(swish(node.input(0), node.number("alpha", 1.702))); }
void ReduceAllL2(const NodeContext& node) { node.setOutput(train::jointNorm(node.inputs())); }

void BatchNormInternal(const NodeContext& node) {
  const Normalized batch = normalizeByBatch(node, false);
  node.setOutput(4, reshape(batch.inverseDeviation, node.input(4).shape()));
}

Value plusInput(const NodeContext& node, Value x, size_t index) {
  return node.hasInput(index) ? x + node.input(index) : x;
}

void SkipLayerNormalization(const NodeContext& node) {
  const Value x = plusInput(node, node.input(0) + node.input(1), 4);
  const Normalized layer = normalize(x, {-1}, node.number("epsilon", 1e-12));
  node.setOutput(plusInput(node, layer.value * node.input(2), 3));
  node.setOutput(1, layer.mean);
  node.setOutput(2, layer.inverseDeviation);
  node.setOutput(3, x);
}

void SkipSimplifiedLayerNormalization(const NodeContext& node) {
  const Value x = plusInput(node, node.input(0) + node.input(1), 3);
  const auto [normalized, inverseRoot] = normalizeByRootMeanSquare(x, {-1}, node.number("epsilon", 1e-12));
  node.setOutput(normalized * node.input(2));
  node.setOutput(1, zerosLike(inverseRoot));
  node.setOutput(2, inverseRoot);
  node.setOutput(3, x);
}

void EmbedLayerNormalization(const NodeContext& node) {
  const Value words = node.input(0);
  const auto embed = [&](size_t table, size_t input, Value ids) {
    return gather(node.input(table), checkedAgainst(node, input, ids, node.input(table).size(0)), 0);
  };
  Value x = embed(2, 0, words) +
            (node.hasInput(8) ? embed(3, 8, node.input(8)) : sliceAxis(node.input(3), 0, 0, words.size(1)));
  if (node.hasInput(1)) x = x + embed(4, 1, node.input(1));
  node.setOutput(plusInput(node, normalize(x, {-1}, node.number("epsilon", 1e-12)).value * node.input(5), 6));
  node.setOutput(1, node.hasInput(7) ? withoutAxis(sum(cast(equal(node.input(7), 1), DType::Int32), {1}), 1)
                                     : filled(node.builder(), DType::Int32, {words.size(0)}, 0));
  node.setOutput(2, x);
}

void FusedMatMul(const NodeContext& node) {
  const auto operand = [&](size_t index, std::string_view side) {
    Value x = node.input(index);
    if (x.rank() < 2) return x;
    if (node.flag(text("transBatch", side).c_str())) x = moveAxis(x, 0, -2);
    return node.flag(text("trans", side).c_str()) ? transposeMatrices(x) : x;
  };
  node.setOutput(matmul(operand(0, "A"), operand(1, "B")) * node.number("alpha", 1));
}

void Scale(const NodeContext& node) {
  const Value scale = cast(reshape(node.input(1), {}), node.input(0).type());
  require(uniformValue(scale) != 0, "its scale is zero");
  node.setOutput(node.input(0) * (node.flag("scale_down") ? 1.0 / scale : scale));
}

void ScaledSum(const NodeContext& node) {
  Value result = scalarLike(node.input(0), 0);
  for (size_t i = 0; const Value term : node.inputs())
    result = result + term * node.number(text("scale_", i++).c_str(), 1);
  node.setOutput(result);
}

void BatchScale(const NodeContext& node) {
  for (size_t i = 0; i < node.node().outputs.size(); ++i)
    node.setOutput(i, node.input(0) * node.number(text("scale_", i).c_str(), 1));
}

void ConcatTraining(const NodeContext& node) {
  Ints lengths;
  for (const Value part : node.inputs()) lengths.push_back(part.size(node.integer("axis")));
  node.setOutput(concat(node.inputs(), node.integer("axis")));
  node.setOutput(1, node.builder().constant(Tensor::fromInts(lengths)));
}

void FakeQuant(const NodeContext& node) {
  const Value scale = reshape(node.input(1), {});
  const Value zero = reshape(node.input(2), {});
  const Value level = round(node.input(0) / scale) + zero;
  const Value clamped = minimum(maximum(level, static_cast<double>(node.integer("quant_min", 0))),
                                static_cast<double>(node.integer("quant_max", 255)));
  node.setOutput((clamped - zero) * scale);
  node.setOutput(1, equal(level, clamped));
}

}  // namespace

Operators ortFusedOperators() {
  static constexpr Operator kOperators[] = {
      {"BiasGelu", BiasGelu, "A B"},
      {"EmbedLayerNormalization", EmbedLayerNormalization,
       "(input_ids) (segment_ids) word_embedding position_embedding segment_embedding gamma beta (mask) (position_ids) "
       "-> output mask_index embedding_sum",
       "epsilon mask_index_type"},
      {"FastGelu", FastGelu, "X bias"},
      {"FusedMatMul", FusedMatMul, "A B", "alpha transA transB transBatchA transBatchB"},
      {"Gelu", BiasGelu, "X"},
      {"QuickGelu", QuickGelu, "X", "alpha"},
      {"SkipLayerNormalization", SkipLayerNormalization,
       "input skip gamma beta bias -> output mean inv_std_var input_skip_bias_sum", "epsilon"},
      {"SkipSimplifiedLayerNormalization", SkipSimplifiedLayerNormalization,
       "input skip gamma bias -> output mean inv_std_var input_skip_bias_sum", "epsilon"},
  };
  return kOperators;
}

Operators ortForwardOperators() {
  static constexpr Operator kOperators[] = {
      {"BatchNormInternal", BatchNormInternal,
       "X scale B (input_mean) (input_var) -> Y running_mean running_var saved_mean saved_inv_std",
       kBatchNormalizationAttributes},
      {"BatchScale", BatchScale, "input -> output_0 output_1 output_2", "scale_0 scale_1 scale_2"},
      {"ConcatTraining", ConcatTraining, "inputs... -> concat_result per_input_length", "axis"},
      {"FakeQuant", FakeQuant, "(input) (scale) (zero_point) -> output gradient_mask", "quant_max quant_min"},
      {"ReduceAllL2", ReduceAllL2, "X..."},
      {"ReduceSumTraining", lowerReduceSum, "data (axes)", kReductionAttributes},
      {"Scale", Scale, "input (scale)", "scale_down"},
      {"ScaledSum", ScaledSum, "input_0 input_1 input_2", "scale_0 scale_1 scale_2"},
      {"SoftmaxCrossEntropyLossInternal", lowerSoftmaxCrossEntropyLoss,
       "scores (labels) (weights) (ignore_index) -> output log_prob", kInternalLossAttributes},
      {"SplitTraining", lowerSplit, "input (split) -> outputs...", "axis"},
      {"Trilu", lowerTrilu, "X (k)", "upper"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
