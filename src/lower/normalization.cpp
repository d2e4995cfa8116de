// Normalisation layers and dropout: the operators that may differ between training and evaluation.
#include "ir/composites.h"
#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

double epsilonOf(const NodeContext& node) { return node.number("epsilon", 1e-5); }

Value channelInput(const NodeContext& node, size_t index, Value x) {
  return perChannel(reshape(cast(node.input(index), x.type()), {node.input(index).size()}), x);
}

Value scaledPerChannel(const NodeContext& node, Value x) {
  return x * channelInput(node, 1, x) + channelInput(node, 2, x);
}

bool usesBatchStatistics(const NodeContext& node) {
  const Settings& settings = node.lowering().settings();
  if (settings.isEvaluation || settings.batchNorm == BatchNormMode::Frozen) return false;
  if (settings.batchNorm == BatchNormMode::Update) return true;
  return node.opset() >= 14 ? node.flag("training_mode") : node.wantsOutput(1);
}

/// Up to opset 8, `spatial = 0` makes every position a channel of its own.
Value channelsOf(const NodeContext& node) {
  const Value x = node.input(0);
  return node.flag("spatial", true) ? x : mergeAxes(x, 1, x.rank() - 1);
}

void normalizeByRunningStatistics(const NodeContext& node) {
  const Value x = channelsOf(node);
  const auto vector = [&](size_t index) { return channelInput(node, index, x); };
  const Value scale = vector(1) / sqrt(vector(4) + epsilonOf(node));
  node.setOutput(reshape((x - vector(3)) * scale + vector(2), node.input(0).shape()));
  for (size_t i = 1; i <= 4; ++i) node.setOutput(i, node.input(i % 2 == 1 ? 3 : 4));
}

void BatchNormalization(const NodeContext& node) {
  if (!usesBatchStatistics(node)) return normalizeByRunningStatistics(node);
  // The operator's outputs average the biased variance. What training stores is unbiased, as in PyTorch.
  const Normalized batch = normalizeByBatch(node, true);
  node.setOutput(4, reshape(batch.variance, node.input(4).shape()));
}

void InstanceNormalization(const NodeContext& node) {
  const Value x = node.input(0);
  node.setOutput(scaledPerChannel(node, normalize(x, range(2, x.rank()), epsilonOf(node)).value));
}

void GroupNormalization(const NodeContext& node) {
  const Value x = node.input(0);
  const int64_t groups = node.integer("num_groups");
  require(groups > 0 && x.size(1) % groups == 0, x.size(1), " channels do not divide into ", groups, " groups");
  const Value grouped = reshape(x, {x.size(0), groups, elementCount(x.shape(), 1, x.rank()) / groups});
  const Value normalized = normalize(grouped, {2}, epsilonOf(node)).value;
  // Before opset 21 the scale and the bias have one value per group.
  node.setOutput(
      reshape(scaledPerChannel(node, node.opset() >= 21 ? reshape(normalized, x.shape()) : normalized), x.shape()));
}

void LayerNormalization(const NodeContext& node) {
  const Value x = node.input(0);
  const Normalized layer = normalize(x, trailingAxes(node, x), epsilonOf(node));
  const Value scaled = layer.value * node.input(1);
  node.setOutput(node.hasInput(2) ? scaled + node.input(2) : scaled);
  node.setOutput(1, layer.mean);
  node.setOutput(2, layer.inverseDeviation);
}

void RMSNormalization(const NodeContext& node) {
  const Value x = node.input(0);
  const auto [normalized, inverseRoot] = normalizeByRootMeanSquare(x, trailingAxes(node, x), epsilonOf(node));
  node.setOutput(cast(normalized, node.input(1).type()) * node.input(1));
  node.setOutput(1, inverseRoot);
}

void MeanVarianceNormalization(const NodeContext& node) {
  const Value x = widened(node.input(0));
  Ints axes = node.ints("axes", {0, 2, 3});
  if (axes.empty()) axes = range(0, x.rank());
  // Unlike the other layers, this one adds its epsilon after the root.
  const Value centered = x - mean(x, axes);
  const Value deviation = rootOfSums(mean(centered * centered, axes), 2);
  node.setOutput(cast(centered / (deviation + node.number("epsilon", 1e-9)), node.input(0).type()));
}

void LpNormalization(const NodeContext& node) {
  const Value x = widened(node.input(0));
  const int64_t p = node.integer("p", 2);
  const Value norm = rootOfSums(sum(sizeToPower(x, p), {node.integer("axis", -1)}), p);
  node.setOutput(cast(x / select(equal(norm, 0), 1, norm), node.input(0).type()));
}

void LRN(const NodeContext& node) {
  const Value x = widened(node.input(0));
  const int64_t size = node.integer("size");
  require(size > 0 && size <= kMaxElements, "its size is ", size);
  // The channels take the place of a one-dimensional image's pixels.
  const Value squares = moveAxis(reshape(x * x, {x.size(0), x.size(1), elementCount(x.shape(), 2, x.rank())}), 1, 2);
  const Windows windows{
      .kernel = {size}, .strides = {1}, .dilations = {1}, .padsBefore = {(size - 1) / 2}, .positions = {x.size(1)}};
  const Value sums = reshape(moveAxis(sumPool(squares, windows), 2, 1), x.shape());
  const Value base = sums * (node.number("alpha", 1e-4) / static_cast<double>(size)) + node.number("bias", 1);
  node.setOutput(cast(x * exp(log(base) * -node.number("beta", 0.75)), node.input(0).type()));
}

void Dropout(const NodeContext& node) {
  const Value x = node.input(0);
  const Settings& settings = node.lowering().settings();
  // Before opset 12 the operator has no training mode.
  const double ratio = !settings.isEvaluation && node.numberInput(2, 0) != 0 ? node.numberInput(1, 0.5) : 0;
  require(ratio >= 0 && ratio < 1, "its ratio must be at least 0 and below 1, but is ", ratio);
  if (ratio == 0) {
    node.setOutput(x);
    return node.setOutput(1, filled(node.builder(), node.opset() < 10 ? x.type() : DType::Bool, x.shape(), 1));
  }
  const Value isKept = lessOrEqual(ratio, randomUniform(node.lowering().nextRandomKey(), x));
  node.setOutput(select(isKept, x * (1 / (1 - ratio)), 0));
  node.setOutput(1, isKept);
}

}  // namespace

Ints trailingAxes(const NodeContext& node, Value x) {
  return range(normalizeAxis(node.integer("axis", -1), x.rank()), x.rank());
}

std::pair<Value, Value> normalizeByRootMeanSquare(Value x, const Ints& axes, double epsilon) {
  const Value wide = widened(x);
  const Value inverseRoot = 1.0 / sqrt(mean(wide * wide, axes) + epsilon);
  return {cast(wide * inverseRoot, x.type()), inverseRoot};
}

Normalized normalizeByBatch(const NodeContext& node, bool storesUnbiasedVariance) {
  const Value x = channelsOf(node);
  const Normalized batch = normalize(x, axesAroundChannels(x), epsilonOf(node));
  node.setOutput(reshape(scaledPerChannel(node, batch.value), node.input(0).shape()));

  const double momentum = node.number("momentum", 0.9);
  const auto averaged = [&](Value old, Value statistic) {
    return old * momentum + cast(reshape(statistic, old.shape()), old.type()) * (1 - momentum);
  };
  const Value mean = node.input(3);
  const Value variance = node.input(4);
  node.setOutput(1, averaged(mean, batch.mean));
  node.setOutput(2, averaged(variance, batch.variance));
  node.setOutput(3, reshape(batch.mean, mean.shape()));

  const auto count = static_cast<double>(elementCount(permuted(x.shape(), axesAroundChannels(x))));
  const double correction = storesUnbiasedVariance && count > 1 ? count / (count - 1) : 1;
  // A layer that runs twice in one step averages both batches in turn.
  Lowering& lowering = node.lowering();
  lowering.updateStatistic(mean, averaged(lowering.latestStatistic(mean), batch.mean));
  lowering.updateStatistic(variance, averaged(lowering.latestStatistic(variance), batch.variance * correction));
  return batch;
}

Operators normalizationOperators() {
  static constexpr Operator kOperators[] = {
      {"BatchNormalization", BatchNormalization,
       "X scale B (input_mean) (input_var) -> Y mean var saved_mean saved_var", kBatchNormalizationAttributes},
      {"Dropout", Dropout, "data (ratio) (training_mode) -> output mask", "ratio seed"},
      {"GroupNormalization", GroupNormalization, "X scale bias", "epsilon num_groups stash_type"},
      {"InstanceNormalization", InstanceNormalization, "input scale B", "epsilon"},
      {"LayerNormalization", LayerNormalization, "X Scale B -> Y Mean InvStdDev", kLayerNormalizationAttributes},
      {"LpNormalization", LpNormalization, "input", "axis p"},
      {"LRN", LRN, "X", "alpha beta bias size"},
      {"MeanVarianceNormalization", MeanVarianceNormalization, "X", "axes epsilon"},
      {"RMSNormalization", RMSNormalization, "X scale", kLayerNormalizationAttributes},
      {"SimplifiedLayerNormalization", RMSNormalization, "X scale -> Y inv_std_var", kLayerNormalizationAttributes},
  };
  return kOperators;
}

}  // namespace gradlet::lower
