#include "training/data_errors.h"

#include <algorithm>
#include <cmath>

#include "base/detailed_error.h"
#include "plan/violation.h"
#include "training/loss_options.h"

namespace gradlet {
namespace {

struct Cell {
  size_t batch;
  size_t input;
  int64_t element;
};

double numberAt(const TensorView& feed, int64_t element) {
  const Scalar value = loadScalar(feed.type, static_cast<const std::byte*>(feed.data), element);
  return isFloat(feed.type) ? value.real : static_cast<double>(value.integer);
}

using CellTest = FunctionRef<bool(const TensorView& feed, int64_t element)>;

std::optional<Cell> findCell(std::span<const Feeds> batches, CellTest isWanted) {
  for (size_t batch = 0; batch < batches.size(); ++batch) {
    // Backward, since labels come after the model's inputs, which may hold the same numbers rightly.
    for (size_t input = batches[batch].size(); input-- > 0;) {
      const TensorView& feed = batches[batch][input];
      const int64_t count = feed.type == DType::Undefined ? 0 : elementCount(feed.shape);
      for (int64_t element = 0; element < count; ++element) {
        if (isWanted(feed, element)) return Cell{batch, input, element};
      }
    }
  }
  return std::nullopt;
}

std::optional<Cell> findNonFinite(std::span<const Feeds> batches) {
  // An infinity may be a mask that is meant, so any NaN is the likelier cause.
  const std::optional<Cell> nan =
      findCell(batches, [](const TensorView& feed, int64_t at) { return std::isnan(numberAt(feed, at)); });
  return nan ? nan
             : findCell(batches, [](const TensorView& feed, int64_t at) { return std::isinf(numberAt(feed, at)); });
}

std::optional<Cell> findRefusedInteger(std::span<const Feeds> batches, const plan::Violation& violation) {
  const auto holdsIt = [&](const TensorView& feed, int64_t at) {
    return numberAt(feed, at) == static_cast<double>(violation.found.integer);
  };
  const std::optional<Cell> inPlace = findCell(batches, [&](const TensorView& feed, int64_t at) {
    return at == violation.position && elementCount(feed.shape) == violation.check.count && holdsIt(feed, at);
  });
  // The model may have cut or moved the numbers before their check.
  return inPlace ? inPlace : findCell(batches, [&](const TensorView& feed, int64_t at) {
    return !isFloat(feed.type) && holdsIt(feed, at);
  });
}

std::optional<Cell> findNegativeWeight(std::span<const Feeds> batches, const Computation& computation) {
  const auto& inputs = computation.inputs();
  const auto input =
      static_cast<size_t>(std::ranges::find(inputs, kWeightsFeed, &onnx::ValueInfo::name) - inputs.begin());
  return findCell(batches, [&](const TensorView& feed, int64_t at) {
    const auto holdsIt = [&](Feeds batch) { return input < batch.size() && &batch[input] == &feed; };
    return numberAt(feed, at) < 0 && std::ranges::any_of(batches, holdsIt);
  });
}

/// The message is `opening`, and then "input 'x' holds 4 in row 7 of the data."
[[noreturn]] void blame(ErrorCode code, std::string_view opening, const Computation& computation,
                        const Batches& batches, Cell cell) {
  const TensorView& feed = batches.feeds[cell.batch][cell.input];
  const std::string& input = computation.inputs()[cell.input].name;
  const double value = numberAt(feed, cell.element);
  Json details = Json::object({{"input", input}});
  std::string place;
  if (!feed.shape.empty()) {
    int64_t row = cell.element / (elementCount(feed.shape) / feed.shape[0]);
    const size_t position = cell.batch * batches.feeds[0][cell.input].shape[0] + row;
    if (position < batches.rows.size()) row = batches.rows[position];
    details.add("row", row);
    place = text(" in row ", row);
  }
  if (batches.rows.empty() && (!batches.name.empty() || batches.feeds.size() > 1)) {
    details.add("batch", batches.firstBatch + cell.batch);
    place += text(" of batch ", batches.firstBatch + cell.batch);
  }
  if (!batches.name.empty()) place += text(" of ", batches.name);
  const std::string shown =
      isFloat(feed.type) ? text(std::isnan(value) ? NAN : value) : text(static_cast<int64_t>(value));
  throw DetailedError(code, text(opening, "input '", input, "' holds ", shown, place, "."), details);
}

std::string adviceOnDivergence(const TrainingState& state) {
  if (state.checkpoint().completedSteps == 0)
    return " The inputs are finite, so the model itself overflows or divides by 0 on them. Check how they are scaled.";
  return text(" The inputs are finite, so training has probably diverged. Lower the learning rate from ",
              state.baseLearningRate, ", or set 'optimizer.clipNorm'.");
}

/// Part of a catch block. An index that no feed holds is as a rule a position, counted past the end of its table.
[[noreturn]] void explainLength(const plan::Violation& violation, const Computation& computation,
                                const Batches& batches) {
  // RoBERTa counts from 2.
  constexpr int64_t kMostOffset = 2;
  for (const Feeds batch : batches.feeds) {
    for (size_t input = 0; input < batch.size() && violation.found.integer == violation.check.high; ++input) {
      const TensorView& feed = batch[input];
      if (!isFloat(feed.type) && feed.shape.size() == 2 && feed.shape[1] + kMostOffset > violation.check.high)
        fail(violation.code(), violation.what(), " The input '", computation.inputs()[input].name, "' has ",
             feed.shape[1], " tokens, which is probably more than the model has positions for.");
    }
  }
  throw;
}

/// A catch block.
[[noreturn]] void explainFailure(TrainingSession& session, TrainingSession::Graph graph, const Batches& batches) {
  try {
    throw;
  } catch (const plan::Violation& violation) {
    const bool isOfFloats = isFloat(violation.check.type);
    const std::optional<Cell> cell =
        isOfFloats ? findNonFinite(batches.feeds) : findRefusedInteger(batches.feeds, violation);
    if (!cell && !isOfFloats) explainLength(violation, session.computation(graph), batches);
    if (!cell && violation.check.message == kRuleForWeights) {
      if (const std::optional<Cell> negative = findNegativeWeight(batches.feeds, session.computation(graph)))
        blame(violation.code(), text(kRuleForWeights, ". The "), session.computation(graph), batches, *negative);
    }
    if (!cell)
      fail(violation.code(), violation.what(), adviceOnDivergence(session.state()),
           session.runtime().roundsToHalves()
               ? " Or float16 is too narrow for this model: try it without precision 'mixed'."
               : "");
    // The position in a shuffled batch would only mislead.
    const bool keepsPosition = isOfFloats || batches.name.empty();
    blame(violation.code(),
          keepsPosition ? text(violation.what(), " The ")
                        : text(violation.check.message, ", but one is ", violation.found.integer, ". The "),
          session.computation(graph), batches, *cell);
  }
}

}  // namespace

Batches Batches::keptFor(const Runtime& runtime) const {
  if (runtime.device() == nullptr || lists) return *this;
  const auto own = std::make_shared<Lists>();
  for (const Feeds batch : feeds) own->views.emplace_back(batch.begin(), batch.end());
  own->feeds.assign(own->views.begin(), own->views.end());
  own->rows.assign(rows.begin(), rows.end());
  return {own->feeds, name, own->rows, firstBatch, own};
}

void callOnBatches(TrainingSession& session, TrainingSession::Graph graph, const Batches& batches,
                   FunctionRef<void()> work) {
  Runtime& runtime = session.runtime();
  runtime.guard([&] { runtime.call(work); },
                [&session, graph, kept = batches.keptFor(runtime)] { explainFailure(session, graph, kept); });
}

bool areFinite(Feeds feeds) {
  return !findCell(std::span(&feeds, 1),
                   [](const TensorView& feed, int64_t at) { return !std::isfinite(numberAt(feed, at)); });
}

void blameNonFiniteFeed(const Computation& computation, const Batches& batches) {
  if (const std::optional<Cell> cell = findNonFinite(batches.feeds))
    blame(ErrorCode::InvalidArgument, "The loss is not finite, since the ", computation, batches, *cell);
}

}  // namespace gradlet
