#include "position.h"

#include <cmath>
#include <concepts>
#include <limits>

#include "json.h"

namespace gradlet::cli {
namespace {

constexpr int kVersion = 1;

/// JSON has no numbers that are not finite, and a loss may be one. Those are strings, spelled as in JavaScript.
Json toJson(double number) {
  if (std::isfinite(number)) return number;
  if (std::isnan(number)) return "NaN";
  return number > 0 ? "Infinity" : "-Infinity";
}

Json toJson(std::integral auto number) { return number; }

template <class Number>
void put(Json& object, const char* name, const std::optional<Number>& number) {
  if (number) object[name] = toJson(*number);
}

template <class Number>
Number take(const Json& object, const char* name) {
  const Json& value = object.at(name);
  if constexpr (std::is_integral_v<Number>) {
    if (!value.is_number_unsigned() || value.get<uint64_t>() > std::numeric_limits<Number>::max()) fail(name);
  } else {
    if (value.is_string()) return std::stod(value.get<std::string>());
  }
  return value.get<Number>();
}

template <class Number>
std::optional<Number> takeIfPresent(const Json& object, const char* name) {
  return object.contains(name) ? std::optional(take<Number>(object, name)) : std::nullopt;
}

}  // namespace

std::string writePosition(const Position& position) {
  Json epochs = Json::array();
  for (const EpochResult& result : position.epochs) {
    Json& epoch = epochs.emplace_back(Json{{"loss", toJson(result.loss)}});
    put(epoch, "validationLoss", result.validationLoss);
    put(epoch, "validationAccuracy", result.validationAccuracy);
  }
  const PartialEpoch& done = position.current;
  Json current{
      {"batches", done.batches}, {"steps", done.steps}, {"examples", done.examples}, {"lossSum", toJson(done.lossSum)}};
  put(current, "rows", done.rows);
  put(current, "batchSize", done.batchSize);
  put(current, "shuffleKey", done.shuffleKey);
  return Json{{"version", kVersion}, {"epochs", epochs}, {"current", current}}.dump();
}

std::optional<Position> readPosition(const std::string& json) {
  try {
    const Json stored = parseJson(json);
    if (stored.at("version") != kVersion || !stored.at("epochs").is_array()) return std::nullopt;
    const Json& current = stored.at("current");
    Position position{.current = {take<uint64_t>(current, "batches"), take<uint64_t>(current, "steps"),
                                  take<uint64_t>(current, "examples"), take<double>(current, "lossSum"),
                                  takeIfPresent<uint32_t>(current, "shuffleKey"),
                                  takeIfPresent<uint64_t>(current, "rows"),
                                  takeIfPresent<uint64_t>(current, "batchSize")}};
    for (const Json& epoch : stored.at("epochs")) {
      position.epochs.push_back({take<double>(epoch, "loss"), takeIfPresent<double>(epoch, "validationLoss"),
                                 takeIfPresent<double>(epoch, "validationAccuracy")});
    }
    return position;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::string describe(const EpochResult& result) {
  std::string line = "loss " + withDecimals(result.loss, 4);
  if (result.validationLoss) line += ", validation loss " + withDecimals(*result.validationLoss, 4);
  if (result.validationAccuracy) line += text(", accuracy ", withDecimals(100 * *result.validationAccuracy, 2), "%");
  return line;
}

}  // namespace gradlet::cli
