#include "training/decoder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/error.h"
#include "format/node_order.h"
#include "ir/ops.h"
#include "plan/violation.h"
#include "runtime/inputs.h"
#include "training/recipe.h"

namespace gradlet {
namespace {

using ir::Op;
using ir::Value;

/// A prompt is read in runs of at most this many tokens, which bounds the memory and lets a caller stop between them.
constexpr int64_t kLongestRun = 128;
constexpr int64_t kLeastCapacity = 128;

/// Rounds up to one of four lengths for each doubling, so that prompts share plans.
int64_t paddedLength(int64_t length) {
  constexpr int64_t kLeastStride = 4;
  const auto stride = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(length)) / 4);
  return length == 1 ? 1 : roundUp(length, std::max(stride, kLeastStride));
}

/// Part of a catch block. It tells a text of `length` tokens that has run past a table of positions.
[[noreturn]] void explainEnd(int64_t length) {
  try {
    throw;
  } catch (const plan::Violation& violation) {
    const int64_t limit = violation.check.high;
    if (violation.check.type != DType::Int64 || violation.found.integer != limit || limit >= length) throw;
    fail(violation.code(), "The model reads at most ", limit, " tokens, the prompt included. ", violation.what());
  }
}

int64_t declaredSize(const onnx::ValueInfo& input, size_t axis, int64_t fallback) {
  return input.shape && axis < input.shape->size() && (*input.shape)[axis].size > 0 ? (*input.shape)[axis].size
                                                                                    : fallback;
}

/// Row `index` of `x`, seen as rows of its last axis. Only that row of the last layer is computed.
Value rowOf(Value x, Value index, int depth = 0) {
  constexpr int kMostSteps = 12;
  const int64_t width = x.size(-1);
  if (x.size() == width) return reshape(x, {1, width});
  const ir::Node& node = x.node();
  if (x.op() == Op::Broadcast && x.input(0).size() == x.input(0).size(-1))
    return broadcast(reshape(x.input(0), {1, x.input(0).size()}), {1, width});
  if (x.op() == Op::MatMul && x.rank() == 2) return matmul(gather(x.input(0), index, 0), x.input(1));
  const bool keepsRows = x.op() == Op::Composite || (x.op() == Op::Reshape && x.input(0).size(-1) == width);
  if (depth < kMostSteps && keepsRows) return rowOf(x.input(0), index, depth + 1);
  if (depth == kMostSteps || x.op() != Op::Map || node.scalarOp == ScalarOp::Random)
    return gather(reshape(x, {x.size() / width, width}), index, 0);
  ir::Node row{.op = Op::Map, .scalarOp = node.scalarOp, .type = node.type, .shape = {1, width}};
  for (size_t i = 0; i < node.inputs.size(); ++i) row.inputs.push_back(rowOf(x.input(i), index, depth + 1).id());
  return x.builder().add(std::move(row));
}

/// Whether the numbers of `input`, and not just its shape, decide `value` by a path that avoids the nodes `isEnd`
/// picks.
bool followsFrom(const onnx::Model& model, const std::string& value, std::string_view input,
                 bool (*isEnd)(const onnx::Node&, const onnx::NameSet& reached) = nullptr) {
  onnx::NameSet reached{input};
  for (const onnx::Node* node : onnx::ancestryOf(model, std::span(&value, 1)).nodes) {
    const auto isReached = [&](const std::string& name) { return reached.contains(name); };
    if (node->is("Shape") || (isEnd != nullptr && isEnd(*node, reached))) continue;
    if (std::ranges::any_of(node->inputs, isReached)) reached.insert(node->outputs.begin(), node->outputs.end());
  }
  return reached.contains(value);
}

/// Whether the node turns positions into features, by a table or a rotation.
bool embedsPositions(const onnx::Node& node, const onnx::NameSet& positions) {
  if (node.opType.starts_with("Gather")) return !positions.contains(node.input(0));
  return node.is("Sin") || node.is("Cos") || node.opType == "RotaryEmbedding";
}

}  // namespace

Decoder::Decoder(LanguageModel source, const TrainingState& state)
    : source_(std::move(source)),
      state_(state),
      inputs_(inputsNeededFor(*source_.model, source_.model->inputs, std::span(&source_.logits, 1))),
      targets_{source_.logits},
      computation_(
          "generate", source_.model, {{.name = "ids"}, {.name = "counts"}}, {"logits"},
          [this](Scope& scope, Variant sizes) { return define(scope, {sizes[0], sizes[1], sizes[2], sizes[3]}); }) {
  auto ids = std::ranges::find(inputs_, "input_ids", &onnx::ValueInfo::name);
  if (ids == inputs_.end()) ids = inputs_.begin();
  require(ids != inputs_.end() && !isFloat(ids->type) && (!ids->shape || ids->shape->size() == 2),
          "Generating needs a language model, with token ids of shape [batch, length] as its input 'input_ids'. "
          "This model takes ",
          quotedList(onnx::namesOf(inputs_)), ".");
  idsInput_ = ids - inputs_.begin();
  findPasts();
  layout_ = chooseLayout();
}

void Decoder::findPasts() {
  std::vector<std::string> presents = onnx::namesOf(source_.model->outputs);
  std::erase(presents, source_.logits);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const onnx::ValueInfo& input = inputs_[i];
    if (!isPast(input)) continue;
    // 'past_key_values.0.key' goes with 'present.0.key', and 'past_key_0' with 'present_key_0'.
    const size_t number = std::min(input.name.find_first_of("0123456789"), input.name.size());
    const auto present = std::ranges::find_if(presents, [&](const std::string& name) {
      return name.substr(std::min(name.find_first_of("0123456789"), name.size())) == input.name.substr(number);
    });
    if (present == presents.end()) break;
    pasts_.push_back({i, lengthAxisOf(input), *present});
    presents.erase(present);
  }
  // A model that cannot continue its past, or that takes only one length, runs without it.
  if (std::ssize(pasts_) < std::ranges::count_if(inputs_, isPast) || declaredSize(inputs_[idsInput_], 1, 0) > 0)
    pasts_.clear();
  for (const Past& past : pasts_) targets_.push_back(past.present);
}

Decoder::Layout Decoder::chooseLayout() const {
  if (pasts_.empty()) return Layout::None;
  const auto takes = [&](std::string_view name) {
    return std::ranges::count(inputs_, name, &onnx::ValueInfo::name) > 0;
  };
  if (!takes(kMaskInput)) return Layout::Exact;
  const onnx::Model& model = *source_.model;
  const auto grouped = std::ranges::find(model.nodes, "GroupQueryAttention", &onnx::Node::opType);
  if (grouped == model.nodes.end()) {
    // A model that does more with the positions, such as making its causal mask, takes them for places in the cache.
    const bool mayShift =
        takes(kPositionsInput) && !followsFrom(model, source_.logits, kPositionsInput, embedsPositions);
    return mayShift ? Layout::AtEnd : Layout::Exact;
  }
  constexpr size_t kLengths = 5;
  constexpr size_t kPositions = 9;
  const bool countsItself = grouped->intAttribute("do_rotary", 0) != 0 && grouped->input(kPositions).empty();
  return (countsItself || takes(kPositionsInput)) && followsFrom(model, grouped->input(kLengths), kMaskInput)
             ? Layout::AtStart
             : Layout::Exact;
}

void Decoder::restart() {
  hasLogits_ = false;
  seen_ = 0;
  capacity_ = 0;
  tooLong_ = INT32_MAX;
}

void Decoder::giveUpCaches(Runtime& runtime) const {
  for (const auto& [capacity, tensors] : cachesByCapacity_) {
    for (const Tensor& tensor : tensors) runtime.forget(tensor);
  }
}

uint64_t Decoder::cacheBytes() const {
  uint64_t bytes = 0;
  for (const auto& [capacity, tensors] : cachesByCapacity_) {
    for (const Tensor& tensor : tensors) bytes += tensor.byteSize();
  }
  return bytes;
}

int64_t Decoder::Sizes::total(Layout layout) const {
  if (layout == Layout::AtStart && pastCapacity > 0) return pastCapacity;
  return (layout == Layout::AtEnd ? pastCapacity : exactPast) + tokens;
}

/// Once a length has failed, this halves the way to it.
int64_t Decoder::roomFor(int64_t needed, int64_t wanted) const {
  return wanted < tooLong_ ? wanted : std::max(needed, (needed + tooLong_) / 2);
}

Decoder::Sizes Decoder::chooseSizes(int64_t count) const {
  const int64_t needed = seen_ + count;
  const int64_t tokens = layout_ == Layout::Exact ? count : roomFor(needed, seen_ + paddedLength(count)) - seen_;
  if (layout_ == Layout::None) return {std::max(count, declaredSize(inputs_[idsInput_], 1, tokens)), 0, 0, 0};
  // At the end of a cache, the model adds the run's own tokens to the length, and a table of positions must have room.
  const int64_t beyond = layout_ == Layout::AtEnd && seen_ > 0 ? tokens : 0;
  const int64_t least = layout_ == Layout::AtEnd ? needed : seen_ + tokens;
  const bool isTooLong = capacity_ + beyond >= tooLong_ && capacity_ > least;
  if (capacity_ >= least && !isTooLong) return {tokens, capacity_, capacity_, layout_ == Layout::Exact ? seen_ : 0};
  // With one more token, the mask's length is then a power of two, as the lengths of those tables are.
  const int64_t wanted =
      std::max(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(least + 1))), kLeastCapacity) -
      (layout_ == Layout::AtEnd ? 1 : 0);
  return {seen_ == 0 ? tokens : 0, capacity_, roomFor(least + beyond, wanted + beyond) - beyond, 0};
}

std::span<const float> Decoder::advance(Runtime& runtime, std::span<const int64_t> ids) {
  if (!hasLogits_) submit(runtime, ids);
  return std::exchange(hasLogits_, false) ? logits_.elements<float>() : std::span<float>();
}

void Decoder::submit(Runtime& runtime, std::span<const int64_t> ids) {
  if (layout_ == Layout::None) seen_ = 0;
  const int64_t most =
      layout_ == Layout::None ? INT64_MAX : std::clamp<int64_t>((tooLong_ - seen_) / 4, 1, kLongestRun);
  const int64_t count = std::min<int64_t>(std::ssize(ids) - seen_, most);
  const Sizes sizes = chooseSizes(count);
  const auto read = [&] {
    runtime.call([&] { run(runtime, sizes, ids.subspan(seen_, count)); });
    runtime.then([this, sizes, count, length = std::ssize(ids)] {
      capacity_ = sizes.capacity;
      if (sizes.tokens > 0) seen_ += count;
      hasLogits_ = seen_ == length;
    });
  };
  runtime.guard(read, [this, count, total = sizes.total(layout_)] {
    try {
      throw;
    } catch (const Error& error) {
      // The spare room may be what the model cannot take, so the next call tries with less.
      if (error.code() != ErrorCode::InvalidArgument || total <= seen_ + count || total >= tooLong_)
        explainEnd(seen_ + count);
      tooLong_ = total;
    }
  });
}

void Decoder::run(Runtime& runtime, const Sizes& sizes, std::span<const int64_t> ids) {
  // Padding follows the real tokens, which therefore never see it.
  fedIds_.assign(ids.begin(), ids.end());
  fedIds_.resize(sizes.tokens, ids.back());
  fedCounts_ = {seen_, std::ssize(ids)};
  const std::array<int64_t, 3> shapes{1, sizes.tokens, 2};
  const std::array feeds{TensorView{DType::Int64, std::span(shapes).first(2), fedIds_.data()},
                         TensorView{DType::Int64, std::span(shapes).last(1), fedCounts_.data()}};
  computation_.run(runtime, feeds, std::array{sizes.tokens, sizes.pastCapacity, sizes.capacity, sizes.exactPast},
                   [&](size_t, DType type, const Shape& shape) {
                     if (!logits_) logits_ = Tensor(type, shape);
                     require(logits_.shape() == shape, "The last axis of '", source_.logits, "' is not a vocabulary.");
                     return logits_.data();
                   });
}

ir::Values Decoder::define(Scope& scope, const Sizes& sizes) {
  ir::Values pasts;
  for (size_t i = 0; sizes.pastCapacity > 0 && i < pasts_.size(); ++i)
    pasts.push_back(cacheOf(scope, i, sizes.pastCapacity, {}));
  if (sizes.tokens == 0) {
    const int64_t more = sizes.capacity - sizes.pastCapacity;
    for (size_t i = 0; i < pasts.size(); ++i) {
      const auto axis = static_cast<int64_t>(pasts_[i].lengthAxis);
      const Value moved =
          layout_ == Layout::AtEnd ? padAxis(pasts[i], axis, more, 0) : padAxis(pasts[i], axis, 0, more);
      scope.builder().assign(cacheOf(scope, i, sizes.capacity, moved), moved);
    }
    return {};
  }

  ir::Values values;
  for (const onnx::ValueInfo& input : inputs_) values.push_back(inputFor(input, scope.feeds(), sizes));
  for (size_t i = 0; i < pasts.size(); ++i) {
    const auto axis = static_cast<int64_t>(pasts_[i].lengthAxis);
    values[pasts_[i].input] = layout_ == Layout::Exact ? sliceAxis(pasts[i], axis, 0, sizes.exactPast) : pasts[i];
  }
  lower::Lowering lowering(
      *source_.model, scope.builder(),
      {.isEvaluation = true, .precision = source_.precision, .random = state_.evaluationRandom.bind(scope)});
  state_.defineParameters(scope, lowering);
  const ir::Values results = lowerOnFeeds(lowering, inputs_, values, targets_);
  for (size_t i = 0; i < pasts_.size(); ++i) storePast(scope, i, results[i + 1], sizes);

  const Value logits = results[0];
  require(isFloat(logits.type()) && logits.rank() == 3 && logits.size(1) == sizes.tokens && logits.size(2) > 0,
          "Generating needs logits of shape [batch, length, vocabulary], but '", source_.logits, "' is ", logits.type(),
          logits.shape());
  return {cast(rowOf(logits, sliceAxis(scope.feeds()[1], 0, 1, 1) - 1), DType::Float32)};
}

Value Decoder::inputFor(const onnx::ValueInfo& input, const ir::Values& feeds, const Sizes& sizes) const {
  ir::Builder& builder = feeds[0].builder();
  if (isOptional(input)) return {};
  const Value seen = pick(feeds[1], 0, 0);
  const Value count = pick(feeds[1], 0, 1);
  // Padding repeats the last position, which keeps it within a table of them.
  const Value positions = seen + minimum(iota(builder, DType::Int64, sizes.tokens, 1, 2), count - 1);
  Value value;
  if (&input == &inputs_[idsInput_]) {
    value = feeds[0];
  } else if (input.name == kMaskInput) {
    const Value places = iota(builder, DType::Int64, sizes.total(layout_), 1, 2);
    value = layout_ == Layout::AtEnd ? lessOrEqual(static_cast<double>(sizes.pastCapacity) - seen, places)
                                     : less(places, seen + static_cast<double>(sizes.tokens));
  } else if (input.name == kPositionsInput) {
    value = positions;
  } else if (input.name == "token_type_ids") {
    value = zerosLike(positions);
  } else if (input.name == "cache_position") {
    return cast(withoutAxis(positions, 0), input.type);
  } else {
    require(input.name.ends_with("logits_to_keep"), "Generating cannot fill the model's input '", input.name, "'");
    // 0 keeps them all.
    return builder.scalar(input.type, 0);
  }
  return broadcast(cast(value, input.type), {declaredSize(input, 0, 1), value.size(1)});
}

Value Decoder::cacheOf(Scope& scope, size_t index, int64_t capacity, Value like) {
  std::vector<Tensor>& caches = cachesByCapacity_[capacity];
  if (index == caches.size()) caches.push_back(Tensor::deferred(like.type(), like.shape()));
  return scope.state(caches[index]);
}

void Decoder::storePast(Scope& scope, size_t index, Value present, const Sizes& sizes) {
  const auto axis = static_cast<int64_t>(pasts_[index].lengthAxis);
  const int64_t length = present.size(axis);
  Value kept;
  if (layout_ == Layout::AtEnd) {
    // The last real token goes to the end. Places before the first hold a copy of it, which the mask hides.
    const Value first = pick(scope.feeds()[1], 0, 1) + static_cast<double>(length - sizes.tokens - sizes.capacity);
    kept = gather(present, maximum(first + iota(scope.builder(), DType::Int64, sizes.capacity), 0), axis);
  } else {
    kept = padAxis(present, axis, 0, sizes.capacity - length);
  }
  scope.builder().assign(cacheOf(scope, index, sizes.capacity, kept), kept);
}

}  // namespace gradlet
