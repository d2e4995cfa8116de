#include "training/fit_position.h"

#include <cmath>

#include "base/error.h"

namespace gradlet {
namespace {

constexpr int64_t kVersion = 1;

/// A loss may not be finite, and is then a string.
double lossIn(const Option& option) {
  if (option.exists() && !option.isText()) return option.number(0);
  constexpr double kSpecial[] = {NAN, INFINITY, -INFINITY};
  return kSpecial[option.choice({"NaN", "Infinity", "-Infinity"})];
}

std::optional<double> optionalLossIn(const Option& option) {
  return option.exists() ? std::optional(lossIn(option)) : std::nullopt;
}

int64_t countIn(const Option& option) {
  if (!option.exists()) option.reject("a count");
  return option.integer(0, 0);
}

FitPosition positionIn(const Option& root) {
  require(root["version"].integer(0) == kVersion && root["epochs"]["length"].exists(), "another version");
  const Option current = root["current"];
  FitPosition position{.current = {.batches = countIn(current["batches"]),
                                   .steps = countIn(current["steps"]),
                                   .examples = countIn(current["examples"]),
                                   .lossSum = lossIn(current["lossSum"]),
                                   .rows = current["rows"].integer(0, 0),
                                   .batchSize = current["batchSize"].integer(0, 0)},
                       .isBestLive = root["isBestLive"].flag(false)};
  if (current["shuffleKey"].exists()) position.current.shuffleKey = current["shuffleKey"].integer(0, 0, UINT32_MAX);
  for (const Option& epoch : root["epochs"].items()) {
    position.epochs.push_back(
        {lossIn(epoch["loss"]), optionalLossIn(epoch["validationLoss"]), optionalLossIn(epoch["validationAccuracy"])});
  }
  position.bestEpoch = root["bestEpoch"].integer(0, 0, static_cast<double>(position.epochs.size()));
  if (const Option report = root["report"]; report.exists())
    position.report = {report["isOfEpoch"].flag(false) && !position.epochs.empty(), countIn(report["step"]),
                       lossIn(report["loss"])};
  return position;
}

}  // namespace

FitPosition FitPosition::parse(std::string_view json) {
  try {
    const OptionTree tree = parseOptionTree(json);
    return positionIn(Option(tree));
  } catch (const Error&) {
    fail(ErrorCode::InvalidArgument, "The progress in the checkpoint is damaged, or comes from a newer gradlet.");
  }
}

Json FitPosition::epochsAsJson() const {
  Json list = Json::array();
  for (const EpochResult& result : epochs) {
    Json epoch = Json::object({{"loss", result.loss}});
    if (result.validationLoss) epoch.add("validationLoss", *result.validationLoss);
    if (result.validationAccuracy) epoch.add("validationAccuracy", *result.validationAccuracy);
    list.add(epoch);
  }
  return list;
}

Json FitPosition::toJson() const {
  Json partial = Json::object({{"batches", current.batches},
                               {"steps", current.steps},
                               {"examples", current.examples},
                               {"lossSum", current.lossSum}});
  if (current.rows > 0) partial.add("rows", current.rows).add("batchSize", current.batchSize);
  if (current.shuffleKey) partial.add("shuffleKey", *current.shuffleKey);
  Json json = Json::object({{"version", kVersion}, {"epochs", epochsAsJson()}, {"current", partial}});
  if (bestEpoch > 0) json.add("bestEpoch", bestEpoch).add("isBestLive", isBestLive);
  if (report)
    json.add("report",
             Json::object({{"isOfEpoch", report->isOfEpoch}, {"step", report->step}, {"loss", report->loss}}));
  return json;
}

}  // namespace gradlet
