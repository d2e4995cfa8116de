// The attention operators of ONNX Runtime, which its optimizer and model builder put into hub exports.
#include <algorithm>

#include "ir/attention.h"
#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

/// `mask` holds a length for each example, or then also a start for each, or a flag for each key or pair.
void addPaddingMask(const NodeContext& node, AttentionInputs& inputs, Value mask) {
  const int64_t batch = inputs.query.size(0);
  const int64_t keys = inputs.key.size(2);
  mask = cast(mask, DType::Int64);
  Value isAllowed;
  if (mask.rank() == 1) {
    const auto bound = [&](int64_t index) {
      return reshape(sliceAxis(mask, 0, index * batch, batch), {batch, 1, 1, 1});
    };
    isAllowed = less(inputs.keyPositions(), bound(0));
    if (mask.size() == 2 * batch) isAllowed = both(isAllowed, lessOrEqual(bound(1), inputs.keyPositions()));
  } else if (mask.rank() == 4) {
    const int64_t queries = inputs.query.size(2);
    isAllowed = less(0.0, sliceAxis(sliceAxis(mask, 2, keys - queries, queries), 3, 0, keys));
  } else {
    isAllowed = less(0.0, withAxis(mask.rank() == 2 ? withAxis(mask, 1) : mask, 1));
  }
  inputs.addBias(select(isAllowed, scalarLike(widened(inputs.query), 0), node.number("mask_filter_value", -10000)));
}

/// What Attention and MultiHeadAttention do once they have their heads. The past may be empty values.
void attendWithPast(const NodeContext& node, AttentionInputs& inputs, Value pastKey, Value pastValue,
                    size_t maskInput) {
  constexpr size_t kBiasInput = 5;
  inputs.scale = node.number("scale", 0);
  if (pastKey || pastValue) {
    require(pastKey && pastValue, "it needs both a past key and a past value, or neither");
    inputs.key = concat({pastKey, inputs.key}, 2);
    inputs.value = concat({pastValue, inputs.value}, 2);
  }
  if (node.hasInput(maskInput)) addPaddingMask(node, inputs, node.input(maskInput));
  if (node.hasInput(kBiasInput)) inputs.addBias(widened(node.input(kBiasInput)));
  if (node.flag("unidirectional") && inputs.query.size(2) > 1) {
    const auto past = static_cast<double>(pastKey ? pastKey.size(2) : 0);
    inputs.allowOnly(lessOrEqual(inputs.keyPositions(), inputs.queryPositions() + past));
  }
  node.setOutput(mergeHeads(attend(inputs).output));
}

void OrtAttention(const NodeContext& node) {
  Value projected = matmul(node.input(0), node.input(1));
  if (node.hasInput(2)) projected = projected + node.input(2);
  const Ints sizes = node.ints("qkv_hidden_sizes", Ints(3, projected.size(-1) / 3));
  require(sizes.size() == 3, "its qkv_hidden_sizes must be three numbers");
  elementCount(sizes);
  const auto heads = [&](int64_t start, int64_t size) {
    return splitHeads(sliceAxis(projected, -1, start, size), node.integer("num_heads"));
  };
  AttentionInputs inputs{heads(0, sizes[0]), heads(sizes[0], sizes[1]), heads(sizes[0] + sizes[1], sizes[2])};
  const auto past = [&](int64_t index) { return node.hasInput(4) ? pick(node.input(4), 0, index) : Value(); };
  attendWithPast(node, inputs, past(0), past(1), 3);
  if (node.wantsOutput(1)) node.setOutput(1, stack({inputs.key, inputs.value}, 0));
}

void MultiHeadAttention(const NodeContext& node) {
  const int64_t count = node.integer("num_heads");
  Values parts;
  int64_t biasStart = 0;
  for (size_t index = 0; parts.size() < 3; ++index) {
    const Value x = node.input(index);
    // Rank 5 packs several of them as [batch, time, heads, which, features]. Rank 4 is a cache, which has its bias.
    for (int64_t which = 0; which < (x.rank() == 5 ? x.size(3) : 1); ++which) {
      Value heads = x.rank() == 5 ? moveAxis(pick(x, 3, which), 2, 1) : x.rank() == 4 ? x : splitHeads(x, count);
      const int64_t width = count * heads.size(3);
      if (node.hasInput(3) && x.rank() != 4)
        heads = heads + reshape(sliceAxis(node.input(3), 0, biasStart, width), {count, 1, heads.size(3)});
      biasStart += width;
      parts.push_back(heads);
    }
  }
  AttentionInputs inputs{parts[0], parts[1], parts[2]};
  attendWithPast(node, inputs, node.optionalInput(6), node.optionalInput(7), 4);
  node.setOutput(1, inputs.key);
  node.setOutput(2, inputs.value);
}

/// The tables are the inputs from `cosinesInput` on. `positions` are [batch or 1, time].
Value rotateAt(const NodeContext& node, Value x, Value positions, size_t cosinesInput, int64_t pairs,
               bool isInterleaved) {
  const int64_t rows = node.input(cosinesInput).size(0);
  require(node.input(cosinesInput + 1).size(0) == rows, "its tables of cosines and sines differ in length");
  positions = checkedRange(positions, 0, rows, 0,
                           text("The positions of the ", node.node().describe(), " must be below ", rows));
  const auto angles = [&](size_t index) {
    return cast(withAxis(sliceAxis(gather(node.input(index), positions, 0), -1, 0, pairs), -3), x.type());
  };
  return rotate(x, angles(cosinesInput), angles(cosinesInput + 1), isInterleaved);
}

void OrtRotaryEmbedding(const NodeContext& node) {
  const int64_t turned = node.integer("rotary_embedding_dim", 0);
  const int64_t pairs = turned > 0 ? turned / 2 : node.input(2).size(-1);
  require(pairs > 0, "its tables are empty");
  const int64_t heads = node.integer("num_heads", 0);
  const bool isFlat = node.input(0).rank() == 3;
  const Value x =
      isFlat ? splitHeads(node.input(0), heads > 0 ? heads : node.input(0).size(2) / (2 * pairs)) : node.input(0);
  Value positions = node.input(1);
  if (positions.rank() < 2)
    positions = reshape(positions, {}) + iota(node.builder(), positions.type(), x.size(2), 1, 2);
  const Value y = rotateAt(node, x, positions, 2, pairs, node.flag("interleaved"));
  node.setOutput(isFlat ? mergeHeads(y) : y);
}

/// A cache of `length` positions: each example's own past, its new entries from `starts` on, then zeros.
Value writeCache(Value past, Value entries, Value starts, int64_t length) {
  const int64_t count = entries.size(2);
  if (uniformValue(starts) == 0) return padAxis(entries, 2, 0, length - count);
  const Value offsets = iota(past.builder(), DType::Int64, length, 1, 2) - starts;
  const Value rows = flatPositions({entries.size(0), count}, clamp(offsets, 0, static_cast<double>(count - 1)), 1);
  const Value moved = moveAxis(gather(mergeAxes(moveAxis(entries, 1, 2), 0), rows, 0), 2, 1);
  const Value place = reshape(offsets, {entries.size(0), 1, length, 1});
  return select(less(place, 0), padAxis(past, 2, 0, length - past.size(2)),
                select(less(place, static_cast<double>(count)), moved, 0));
}

AttentionInputs groupedHeadsOf(const NodeContext& node) {
  const int64_t heads = node.integer("num_heads");
  const int64_t shared = node.integer("kv_num_heads");
  elementCount(Ints{heads, shared});
  if (node.hasInput(1))
    return {splitHeads(node.input(0), heads), splitHeads(node.input(1), shared), splitHeads(node.input(2), shared)};
  const Value packed = splitHeads(node.input(0), heads + 2 * shared);
  return {sliceAxis(packed, 1, 0, heads), sliceAxis(packed, 1, heads, shared),
          sliceAxis(packed, 1, heads + shared, shared)};
}

Value rotateIfAsked(const NodeContext& node, Value x, Value positions, bool isFirstPrompt) {
  if (!node.flag("do_rotary")) return x;
  if (const Value given = node.optionalInput(9)) {
    // In a first prompt, every example counts on from the very first position id.
    positions = isFirstPrompt ? positions + pick(reshape(given, {given.size()}), 0, 0) : given;
  }
  return rotateAt(node, x, positions, 7, node.input(7).size(-1), node.flag("rotary_interleaved"));
}

/// The [batch, keys] mask that a graph counts its seqlens_k from, or an empty value.
Value maskBehind(Value lengths, const Shape& shape) {
  const auto isOffset = [](Value x) {
    return x.node().scalarOp == ScalarOp::Subtract && uniformValue(x.input(1)) == 1;
  };
  int offsets = 0;
  for (; lengths.op() == Op::Reshape || lengths.op() == Op::Map; lengths = lengths.input(0)) {
    if (lengths.op() == Op::Reshape || lengths.node().scalarOp == ScalarOp::Cast) continue;
    if (!isOffset(lengths)) return {};
    ++offsets;
  }
  const bool isCount = offsets == 1 && lengths.op() == Op::Reduce && lengths.node().scalarOp == ScalarOp::Add;
  return isCount && lengths.size() == shape[0] && lengths.input(0).shape() == shape ? lengths.input(0) : Value();
}

/// Qwen 3 and Gemma 3 normalize each head of the queries and the keys before they are rotated.
void normalizeHeads(const NodeContext& node, AttentionInputs& inputs) {
  require(node.hasInput(14) == node.hasInput(15), "it needs both a q_norm_weight and a k_norm_weight, or neither");
  if (!node.hasInput(14)) return;
  const auto normalized = [&](Value heads, Value weight, const char* ownEpsilon) {
    require(weight.shape() == Shape{heads.size(-1)}, "its norm weights must have the heads' size, ", heads.size(-1));
    const double epsilon = node.number(ownEpsilon, node.number("qk_norm_epsilon", 1e-6));
    return normalizeByRootMeanSquare(heads, {-1}, epsilon).first * cast(weight, heads.type());
  };
  inputs.query = normalized(inputs.query, node.input(14), "q_norm_epsilon");
  if (inputs.key.size(2) > 0) inputs.key = normalized(inputs.key, node.input(15), "k_norm_epsilon");
}

void GroupQueryAttention(const NodeContext& node) {
  AttentionInputs inputs = groupedHeadsOf(node);
  normalizeHeads(node, inputs);
  const int64_t batch = inputs.query.size(0);
  const int64_t count = inputs.query.size(2);
  const int64_t total = node.integerInput(6, count);
  require(node.hasInput(3) == node.hasInput(4), "it needs both a past key and a past value, or neither");
  require(total >= count && (total == count || node.hasInput(3)), "its total_sequence_length is ", total);
  // A windowed cache is an ordinary one until it drops a position, and the one that is written here drops none.
  require(!node.flag("sliding_window_cache", false) || total == count || node.input(3).size(2) >= total - count,
          "its past must hold all ", total - count, " earlier positions, and not only the window");
  const int64_t length = std::max(total, node.hasInput(3) ? node.input(3).size(2) : 0);
  const Value lengths =
      reshape(checkedRange(node.input(5), -1, length, 0, text("The seqlens_k must be below ", length)), {batch, 1}) + 1;
  // A first prompt may be padded at its end. Later entries follow each example's own past.
  const Value starts = total == count ? scalarLike(lengths, 0) : lengths - static_cast<double>(count);
  const Value positions = starts + iota(node.builder(), DType::Int64, count, 1, 2);
  inputs.query = rotateIfAsked(node, inputs.query, positions, total == count);
  if (inputs.key.size(2) == 0 && node.hasInput(3)) {
    // A layer with no keys of its own reads the cache of an earlier one, which already holds this step.
    inputs.key = padAxis(node.input(3), 2, 0, length - node.input(3).size(2));
    inputs.value = padAxis(node.input(4), 2, 0, length - node.input(4).size(2));
  } else {
    require(inputs.key.size(2) == count, "it needs a key for each query, or none and a past");
    const Value keys = rotateIfAsked(node, inputs.key, positions, total == count);
    inputs.key = writeCache(node.optionalInput(3), keys, starts, length);
    inputs.value = writeCache(node.optionalInput(4), inputs.value, starts, length);
  }

  const Value age = withAxis(withAxis(positions, 1), -1) - inputs.keyPositions();
  const int64_t window = node.integer("local_window_size", -1);
  // A count cannot say where the padding is, so a first prompt goes by the mask itself.
  const Value mask = total == count ? maskBehind(node.input(5), {batch, length}) : Value();
  inputs.allowOnly(mask ? less(0.0, reshape(mask, {batch, 1, 1, length}))
                        : less(inputs.keyPositions(), reshape(lengths, {batch, 1, 1, 1})));
  if (node.flag("causal", true)) inputs.allowOnly(lessOrEqual(0.0, age));
  if (window >= 0) inputs.allowOnly(less(age, static_cast<double>(window)));
  if (node.hasInput(10)) inputs.addBias(padAxis(widened(node.input(10)), -1, 0, length - node.input(10).size(-1)));
  if (node.integer("smooth_softmax", 0) == 1) inputs.sink = scalarLike(inputs.query, 0);
  if (node.hasInput(11)) inputs.sink = node.input(11);
  inputs.scale = node.number("scale", 0);
  inputs.softcap = node.number("softcap", 0);
  node.setOutput(mergeHeads(attend(inputs).output));
  node.setOutput(1, inputs.key);
  node.setOutput(2, inputs.value);
}

}  // namespace

Operators ortAttentionOperators() {
  static constexpr Operator kOperators[] = {
      {"Attention", OrtAttention, "input weights bias (mask_index) past attention_bias -> output present",
       "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 qkv_hidden_sizes rotary_embedding_dim "
       "scale unidirectional"},
      {"GroupQueryAttention", GroupQueryAttention,
       "query key value past_key past_value (seqlens_k) (total_sequence_length) (cos_cache) (sin_cache) (position_ids) "
       "attention_bias head_sink !k_scale !v_scale q_norm_weight k_norm_weight -> output present_key present_value",
       "causal do_rotary k_norm_epsilon k_quant_type=NONE kv_cache_bit_width=0 kv_num_heads local_window_size "
       "num_heads q_norm_epsilon qk_norm_epsilon qk_output=0 rotary_interleaved scale sliding_window_cache "
       "smooth_softmax softcap v_quant_type=NONE"},
      {"MultiHeadAttention", MultiHeadAttention,
       "query key value bias (key_padding_mask) attention_bias past_key past_value -> output present_key present_value",
       "mask_filter_value num_heads scale unidirectional"},
      {"RotaryEmbedding", OrtRotaryEmbedding, "input (position_ids) (cos_cache) (sin_cache)",
       "interleaved is_packed_batching=0 num_heads rotary_embedding_dim scale=1"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
