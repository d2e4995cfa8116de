#include "runtime/inputs.h"

#include <algorithm>

#include "base/error.h"
#include "ir/ops.h"

namespace gradlet {
namespace {

bool isSymbolic(const onnx::Dimension& dimension) { return dimension.size < 0; }

bool isGiven(ir::Value feed) { return feed && feed.type() != DType::Undefined; }

bool isPastFlag(const onnx::ValueInfo& input) { return input.name == "use_cache_branch" && input.type == DType::Bool; }

/// The last symbolic size is the length. Any before it is the batch.
ir::Value emptyPast(const onnx::ValueInfo& input, ir::Value first) {
  Shape shape;
  size_t lengthAxis = 0;
  for (const onnx::Dimension& dimension : input.shape.value_or(std::vector<onnx::Dimension>())) {
    if (isSymbolic(dimension)) lengthAxis = shape.size();
    shape.push_back(isSymbolic(dimension) ? (first.rank() > 0 ? first.size(0) : 1) : dimension.size);
  }
  shape[lengthAxis] = 0;
  return first.builder().constant(Tensor(input.type, shape));
}

size_t indexIn(std::span<const onnx::ValueInfo> inputs, std::string_view name) {
  return std::ranges::find(inputs, name, &onnx::ValueInfo::name) - inputs.begin();
}

/// Each token's position is the count of those before it that the mask shows, so padding may be on either side.
ir::Value positionsFor(std::span<const onnx::ValueInfo> inputs, const ir::Values& feeds, int64_t pastLength) {
  const ir::Value tokens = feeds[tokensIndexIn(inputs)];
  const size_t mask = indexIn(inputs, kMaskInput);
  require(tokens.rank() >= 2, "The input '", kPositionsInput, "' is missing, and the tokens have no batch axis");
  const int64_t length = tokens.size(1);
  if (mask == inputs.size() || feeds[mask].rank() != 2 || feeds[mask].size(1) < length) {
    return broadcast(iota(tokens.builder(), DType::Int64, length, 1, 2) + static_cast<double>(pastLength),
                     {tokens.size(0), length});
  }
  // float32 has vector loops, and counts exactly.
  const ir::Value counts = accumulate(ScalarOp::Add, cast(logicalNot(equal(feeds[mask], 0)), DType::Float32), 1);
  return maximum(sliceAxis(counts, 1, counts.size(1) - length, length) - 1, 0);
}

/// -1 unless the rows of the model's input `name` run in turn.
int64_t turnAxisOf(const onnx::Model& model, const std::string& name) {
  for (const onnx::ValueInfo& input : model.inputs) {
    if (input.name != name || !input.shape) continue;
    const auto found = std::ranges::find(*input.shape, kRowsInTurn, &onnx::Dimension::size);
    if (found != input.shape->end()) return found - input.shape->begin();
  }
  return -1;
}

/// Along the first axis of size 1, which is taken for the batch's, or else along a new one.
ir::Value joinRows(const ir::Values& rows) {
  if (std::ranges::count(rows, rows[0]) == std::ssize(rows)) return rows[0];
  const Shape& shape = rows[0].shape();
  const auto single = std::ranges::find(shape, 1);
  return single == shape.end() ? stack(rows, 0) : concat(rows, single - shape.begin());
}

}  // namespace

ir::Values lowerOnFeeds(lower::Lowering& lowering, std::span<const onnx::ValueInfo> inputs, const ir::Values& feeds,
                        std::span<const std::string> targets) {
  Ints axes;
  int64_t rowCount = -1;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int64_t axis = axes.emplace_back(isGiven(feeds[i]) ? turnAxisOf(lowering.model(), inputs[i].name) : -1);
    if (axis < 0) continue;
    require(rowCount < 0 || rowCount == feeds[i].size(axis), "The batch sizes disagree: the input '", inputs[i].name,
            "' has ", feeds[i].size(axis), " rows, and an input before it has ", rowCount, ".");
    rowCount = feeds[i].size(axis);
  }
  if (rowCount <= 1) {
    defineInputs(lowering, inputs, feeds);
    return lowering.run(targets);
  }
  std::vector<ir::Values> results(targets.size());
  for (int64_t row = 0; row < rowCount; ++row) {
    ir::Values rowFeeds = feeds;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (axes[i] >= 0) rowFeeds[i] = sliceAxis(feeds[i], axes[i], row, 1);
    }
    defineInputs(lowering, inputs, rowFeeds);
    for (size_t i = 0; const ir::Value value : lowering.run(targets, row)) results[i++].push_back(value);
  }
  ir::Values joined;
  for (size_t i = 0; i < targets.size(); ++i) lowering.define(targets[i], joined.emplace_back(joinRows(results[i])));
  return joined;
}

/// Forecasting models have inputs such as "past_values" of rank 3, which are their data.
bool isPast(const onnx::ValueInfo& input) {
  const std::string name = lowercase(input.name);
  const auto mentions = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  if (!isFloat(input.type) || !input.shape || !(mentions("past") || mentions("cache"))) return false;
  const std::vector<onnx::Dimension>& shape = *input.shape;
  return shape.size() >= (mentions("key_value") ? 3 : 4) && std::any_of(shape.begin() + 1, shape.end(), isSymbolic);
}

size_t lengthAxisOf(const onnx::ValueInfo& past) {
  size_t last = 0;
  size_t named = 0;
  for (size_t axis = 0; past.shape && axis < past.shape->size(); ++axis) {
    const onnx::Dimension& dimension = (*past.shape)[axis];
    const std::string symbol = lowercase(dimension.symbol);
    if (isSymbolic(dimension)) last = axis;
    if (symbol.find("seq") != std::string::npos || symbol.find("len") != std::string::npos) named = axis;
  }
  return named > 0 ? named : last;
}

size_t tokensIndexIn(std::span<const onnx::ValueInfo> inputs) {
  return std::min(indexIn(inputs, "input_ids"), indexIn(inputs, "inputs_embeds"));
}

bool fillsItself(const onnx::ValueInfo& input, std::span<const onnx::ValueInfo> inputs) {
  return input.name == kPositionsInput && !isFloat(input.type) && (!input.shape || input.shape->size() == 2) &&
         tokensIndexIn(inputs) < inputs.size();
}

bool isOptional(const onnx::ValueInfo& input) { return isPast(input) || isPastFlag(input); }

size_t putOptionalLast(std::vector<onnx::ValueInfo>& inputs) {
  std::vector<onnx::ValueInfo> optional = inputs;
  std::erase_if(optional, [](const onnx::ValueInfo& input) { return !isOptional(input); });
  std::erase_if(inputs, isOptional);
  inputs.insert(inputs.end(), optional.begin(), optional.end());
  return optional.size();
}

void defineInputs(lower::Lowering& lowering, std::span<const onnx::ValueInfo> inputs, const ir::Values& feeds) {
  const auto firstGiven = std::ranges::find_if(feeds, isGiven);
  int64_t pastLength = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (isPast(inputs[i]) && isGiven(feeds[i]) && feeds[i].size() > 0)
      pastLength = feeds[i].size(static_cast<int64_t>(lengthAxisOf(inputs[i])));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    ir::Value value = feeds[i];
    if (!isGiven(value) && fillsItself(inputs[i], inputs)) {
      value = cast(positionsFor(inputs, feeds, pastLength), inputs[i].type);
    } else if (!isGiven(value)) {
      value = isPast(inputs[i]) ? emptyPast(inputs[i], firstGiven != feeds.end() ? *firstGiven : value)
                                : filled(lowering.builder(), DType::Bool, {1}, pastLength > 0 ? 1 : 0);
    }
    lowering.define(inputs[i].name, value);
  }
}

}  // namespace gradlet
