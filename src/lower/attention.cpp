// The attention operators of the ONNX standard.
#include "ir/attention.h"

#include <cmath>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

void Attention(const NodeContext& node) {
  const bool isFlat = node.input(0).rank() == 3;
  const auto heads = [&](size_t index, std::string_view count) {
    return isFlat ? splitHeads(node.input(index), node.integer(count)) : node.input(index);
  };
  const auto afterPast = [&](size_t pastInput, Value x) {
    return node.hasInput(pastInput) ? concat({node.input(pastInput), x}, 2) : x;
  };
  AttentionInputs inputs{.query = heads(0, "q_num_heads"),
                         .key = afterPast(4, heads(1, "kv_num_heads")),
                         .value = afterPast(5, heads(2, "kv_num_heads")),
                         .scale = node.number("scale", 0),
                         .softcap = node.number("softcap", 0)};
  if (const Value mask = node.optionalInput(3)) {
    const int64_t missing = inputs.key.size(2) - mask.size(-1);
    require(missing >= 0, "its mask is longer than its keys");
    if (mask.type() == DType::Bool) inputs.allowOnly(padAxis(mask, -1, 0, missing));
    if (mask.type() != DType::Bool)
      inputs.addBias(padAxis(cast(mask, widened(inputs.query).type()), -1, 0, missing, -INFINITY));
  }
  if (node.flag("is_causal")) {
    const auto past = static_cast<double>(node.hasInput(4) ? node.input(4).size(2) : 0);
    inputs.allowOnly(lessOrEqual(inputs.keyPositions(), inputs.queryPositions() + past));
  }
  if (node.hasInput(6))
    inputs.allowOnly(less(inputs.keyPositions(), reshape(node.input(6), {inputs.query.size(0), 1, 1, 1})));

  const ir::Attention result = attend(inputs);
  node.setOutput(isFlat ? mergeHeads(result.output) : result.output);
  node.setOutput(1, inputs.key);
  node.setOutput(2, inputs.value);
  const Values stages{result.scaled, result.capped, result.biased, result.weights};
  node.setOutput(3, cast(stages[normalizeAxis(node.integer("qk_matmul_output_mode", 0), 4)], inputs.query.type()));
}

void RotaryEmbedding(const NodeContext& node) {
  const bool isFlat = node.input(0).rank() == 3;
  const Value x = isFlat ? splitHeads(node.input(0), node.integer("num_heads")) : node.input(0);
  const int64_t turned = node.integer("rotary_embedding_dim", 0);
  const auto angles = [&](size_t index) {
    Value table = node.input(index);
    if (node.hasInput(3)) table = gather(table, checkedAgainst(node, 3, node.input(3), table.size(0)), 0);
    return withAxis(sliceAxis(table, -1, 0, (turned > 0 ? turned : x.size(-1)) / 2), -3);
  };
  const Value y = rotate(x, angles(1), angles(2), node.flag("interleaved"));
  node.setOutput(isFlat ? mergeHeads(y) : y);
}

/// Each head keeps a matrix from keys to values, which every step decays and writes to.
void LinearAttention(const NodeContext& node) {
  enum Rule : uint8_t { kGatedDelta, kGated, kDelta, kLinear };
  const size_t rule = node.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const int64_t heads = node.integer("kv_num_heads");
  const auto headsOf = [&](size_t index, int64_t count) { return splitHeads(widened(node.input(index)), count); };
  const Value queries = splitAxis(headsOf(0, node.integer("q_num_heads")), 1, heads);
  const Value keys = headsOf(1, heads);
  const Value values = headsOf(2, heads);
  const Value decays = rule == kGatedDelta || rule == kGated ? exp(headsOf(4, heads)) : Value();
  const Value rates = rule == kGatedDelta || rule == kDelta ? headsOf(5, node.input(5).size(-1)) : Value();
  const Shape shape{keys.size(0), heads, keys.size(3), values.size(3)};
  Value state = broadcast(node.hasInput(3) ? cast(node.input(3), keys.type()) : scalarLike(keys, 0), shape);

  Values outputs;
  for (int64_t time = 0; time < keys.size(2); ++time) {
    const auto rowOf = [&](Value x) { return sliceAxis(x, 2, time, 1); };
    if (decays) state = state * transposeMatrices(rowOf(decays));
    const Value written = rates ? (rowOf(values) - matmul(rowOf(keys), state)) * rowOf(rates) : rowOf(values);
    state = state + transposeMatrices(rowOf(keys)) * written;
    outputs.push_back(mergeAxes(matmul(pick(queries, 3, time), state), 1, 3));
  }
  require(!outputs.empty(), "its sequence is empty");
  const double scale = node.number("scale", 0);
  node.setOutput(cast(stack(outputs, 1) * (scale != 0 ? scale : 1 / std::sqrt(keys.size(3))), node.input(0).type()));
  node.setOutput(1, cast(state, node.input(node.hasInput(3) ? 3 : 0).type()));
}

}  // namespace

Operators attentionOperators() {
  static constexpr Operator kOperators[] = {
      {"Attention", Attention, 0b111111},
      {"LinearAttention", LinearAttention},
      {"RotaryEmbedding", RotaryEmbedding, kFirstInput},
  };
  return kOperators;
}

}  // namespace gradlet::lower
