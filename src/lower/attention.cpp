// The attention operators of the ONNX standard.
#include "ir/attention.h"

#include <cmath>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

/// Applies the causal mask, the two sides of the window, and each example's count of keys.
void hideKeysByPosition(const NodeContext& node, AttentionInputs& inputs) {
  const Value keys = inputs.keyPositions();
  // The queries stand after the past, or at the end of the keys that count.
  Value queries = inputs.queryPositions() + static_cast<double>(node.hasInput(4) ? node.input(4).size(2) : 0);
  if (node.hasInput(6)) {
    const Value counts = reshape(node.input(6), {inputs.query.size(0), 1, 1, 1});
    inputs.allowOnly(less(keys, counts));
    if (!node.hasInput(4)) queries = queries + (counts - static_cast<double>(inputs.query.size(2)));
  }
  const auto left = static_cast<double>(node.integer("left_window_size", -1));
  const auto right = static_cast<double>(node.integer("right_window_size", -1));
  require(left >= -1 && right >= -1, "its window sizes must be at least -1");
  if (left >= 0) inputs.allowOnly(lessOrEqual(queries - left, keys));
  if (node.flag("is_causal")) inputs.allowOnly(lessOrEqual(keys, queries));
  if (right >= 0) inputs.allowOnly(lessOrEqual(keys, queries + right));
}

void Attention(const NodeContext& node) {
  const bool isFlat = node.input(0).rank() == 3;
  const auto heads = [&](size_t index, const char* count) {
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
  hideKeysByPosition(node, inputs);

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
  const size_t rule = node.choice("update_rule");
  const int64_t keyHeads = node.integer("kv_num_heads");
  const int64_t heads = node.flag("v_num_heads") ? node.integer("v_num_heads") : keyHeads;
  const auto headsOf = [&](size_t index, int64_t count) { return splitHeads(widened(node.input(index)), count); };
  const Value values = headsOf(2, heads);
  // Where there are more heads of values, neighbours share a query and a key.
  const auto repeated = [&](Value x) {
    return heads == keyHeads ? x : spreadBlocks(x, 1, heads / std::max<int64_t>(x.size(1), 1), heads);
  };
  const Value queries = splitAxis(repeated(headsOf(0, node.integer("q_num_heads"))), 1, heads);
  const Value keys = repeated(headsOf(1, keyHeads));
  require(heads % keyHeads == 0 && node.hasInput(4) == (rule == kGatedDelta || rule == kGated) &&
              node.hasInput(5) == (rule == kGatedDelta || rule == kDelta),
          "its heads, decay or beta do not fit its update_rule");
  const Value decays = node.hasInput(4) ? exp(headsOf(4, heads)) : Value();
  const Value rates = node.hasInput(5) ? headsOf(5, node.input(5).size(-1)) : Value();
  const Shape shape{keys.size(0), heads, keys.size(3), values.size(3)};
  Value state = broadcast(node.hasInput(3) ? cast(node.input(3), keys.type()) : scalarLike(keys, 0), shape);

  // The empty first parts give the results their shapes when there are no steps.
  Values outputs{filled(node.builder(), keys.type(), {shape[0], 0, elementCount(queries.shape(), 1, 3) * shape[3]}, 0)};
  Values states{sliceAxis(withAxis(state, 1), 1, 0, 0)};
  for (int64_t time = 0; time < keys.size(2); ++time) {
    const auto rowOf = [&](Value x) { return sliceAxis(x, 2, time, 1); };
    if (decays) state = state * transposeMatrices(rowOf(decays));
    const Value written = rates ? (rowOf(values) - matmul(rowOf(keys), state)) * rowOf(rates) : rowOf(values);
    state = state + transposeMatrices(rowOf(keys)) * written;
    outputs.push_back(withAxis(mergeAxes(matmul(pick(queries, 3, time), state), 1, 3), 1));
    states.push_back(withAxis(state, 1));
  }
  const double scale = node.number("scale", 0);
  node.setOutput(cast(concat(outputs, 1) * (scale != 0 ? scale : 1 / std::sqrt(keys.size(3))), node.input(0).type()));
  const DType stateType = node.input(node.hasInput(3) ? 3 : 0).type();
  node.setOutput(1, cast(state, stateType));
  if (node.wantsOutput(2)) node.setOutput(2, cast(concat(states, 1), stateType));
}

}  // namespace

Operators attentionOperators() {
  static constexpr Operator kOperators[] = {
      {"Attention", Attention,
       "Q K V attn_mask past_key past_value (nonpad_kv_seqlen) -> Y present_key present_value qk_matmul_output",
       "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap "
       "softmax_precision"},
      {"LinearAttention", LinearAttention, "query key value past_state decay beta -> output present_state states",
       "chunk_size kv_num_heads q_num_heads scale update_rule=gated_delta|gated|delta|linear v_num_heads"},
      {"RotaryEmbedding", RotaryEmbedding, "X (cos_cache) (sin_cache) (position_ids)",
       "interleaved num_heads rotary_embedding_dim"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
