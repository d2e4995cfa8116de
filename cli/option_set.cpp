#include "option_set.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "json.h"
#include "sessions.h"

namespace gradlet::cli {
namespace {

/// The options of a fit that the engine's messages mention.
constexpr auto kFitFlags = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"batchSize", "--batch-size"},
    {"accumulate", "--accumulate"},
    {"dropLast", "--drop-last"},
    {"validation", "--validation-share"},
    {"checkpointState", "--from-checkpoint"},
    {"resume", "--resume"},
    {"allowMismatch", "--allow-mismatch"},
});

bool isWithin(std::string_view key, std::string_view option) {
  return key.starts_with(option) && (key.size() == option.size() || key[option.size()] == '.');
}

bool takesPatterns(const std::string& key) {
  const std::string list = key.substr(0, key.find_last_not_of(".0123456789") + 1);
  return list == "trainable" || list == "frozen" || list == "lora.targets" || list.ends_with(".match");
}

bool namesLossFile(std::string_view key) { return isWithin(key, "loss") && key.ends_with(".model"); }

double parseNumber(const OptionFlag& flag, const std::string& argument) {
  char* end = nullptr;
  const double number = std::strtod(argument.c_str(), &end);
  if (argument.empty() || *end != '\0' || !std::isfinite(number))
    throw Misuse(flag.name, " takes a number, but it got '", argument, "'.");
  return number;
}

}  // namespace

OptionSet OptionSet::fromJson(const std::string& source, std::string_view origin) {
  OptionSet options;
  try {
    const Options parsed = Options::fromJson(source);
    const Json byKey = parseJson(detail::takeText(GradletListOptions(parsed.get())));
    for (const auto& [key, value] : byKey.items()) {
      // Flags may add members to these.
      const bool isShortForm = value.is_string() && (key == "loss" || key == "optimizer");
      options.set(isShortForm ? key + ".type" : key,
                  value.is_string() ? Value(value.get<std::string>()) : Value(value.get<double>()));
    }
  } catch (const std::exception& error) {
    throw Misuse(origin, " must be a JSON object. ", error.what());
  }
  return options;
}

std::string OptionSet::toJson() const {
  Json object = Json::object();
  for (const auto& [key, value] : values_) object[key] = std::visit([](const auto& held) { return Json(held); }, value);
  return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void OptionSet::setList(const std::string& key, const std::vector<Value>& items) {
  set(key + ".length", static_cast<double>(items.size()));
  for (size_t i = 0; i < items.size(); ++i) set(text(key, ".", i), items[i]);
}

void OptionSet::setFromFlag(const OptionFlag& flag, const std::vector<std::string>& arguments) {
  using enum OptionFlag::Kind;
  const bool isText = flag.kind == Text || flag.kind == Patterns;
  std::vector<Value> items;
  for (const std::string& argument : arguments)
    items.push_back(isText ? Value(argument) : Value(flag.kind == Switch ? 1 : parseNumber(flag, argument)));
  if (flag.kind == Numbers || flag.kind == Patterns) return setList(std::string(flag.key), items);
  set(std::string(flag.key), items.back());
}

void OptionSet::overlay(const OptionSet& other) {
  if (has("loss.length") && other.has("loss"))
    throw Misuse(other.only({"loss"}).nameOfAny(), " cannot change a list of losses.");
  for (const auto& [key, value] : other.values_) {
    if (key.ends_with(".length")) *this = without({key.substr(0, key.rfind('.'))});
  }
  for (const auto& [key, value] : other.values_) set(key, value);
}

OptionSet OptionSet::select(const std::vector<std::string>& keys, bool keepsThem) const {
  OptionSet selected = *this;
  std::erase_if(selected.values_, [&](const auto& entry) {
    return std::ranges::any_of(keys, [&](const std::string& key) { return isWithin(entry.first, key); }) != keepsThem;
  });
  return selected;
}

std::string OptionSet::nameOfAny() const {
  if (values_.empty()) return "";
  const std::string& key = values_.begin()->first;
  for (const OptionFlag& flag : kOptionFlags) {
    if (isWithin(key, flag.key)) return std::string(flag.name);
  }
  return text("The option '", key, "'");
}

std::optional<double> OptionSet::number(const std::string& key) const {
  const auto found = values_.find(key);
  if (found == values_.end()) return std::nullopt;
  if (const double* held = std::get_if<double>(&found->second)) return *held;
  throw Misuse("The option '", key, "' must be a number.");
}

std::vector<std::string> OptionSet::lossFiles() const {
  std::vector<std::string> paths;
  for (const auto& [key, value] : values_) {
    const std::string* path = std::get_if<std::string>(&value);
    if (path != nullptr && namesLossFile(key)) paths.push_back(*path);
  }
  return paths;
}

Options OptionSet::forEngine(const std::set<std::string>& exactNames) const {
  Options options;
  for (const auto& [key, value] : values_) {
    const std::string* held = std::get_if<std::string>(&value);
    if (held == nullptr) {
      options.set(key, std::get<double>(value));
    } else if (namesLossFile(key)) {
      options.set(key, readModel(*held));
      if (key == "loss.model" && !has("loss.type")) options.set("loss.type", "model");
    } else if (takesPatterns(key) && !exactNames.contains(*held)) {
      options.set(key, Pattern{*held});
    } else {
      options.set(key, *held);
    }
  }
  return options;
}

std::string withFlags(std::string message) {
  const auto respell = [&](const std::string& mention, const std::string& flag) {
    for (size_t at = 0; (at = message.find(mention, at)) != std::string::npos;)
      message.replace(at, mention.size(), flag);
  };
  for (const OptionFlag& flag : kOptionFlags) {
    // A key with no dot could be a name in the user's model too.
    const std::string_view word = flag.key.find('.') == std::string_view::npos ? "option " : "";
    respell(text(word, "'", flag.key, "'"), text(word, flag.name));
  }
  for (const auto& [key, flag] : kFitFlags) respell(text("'", key, "'"), std::string(flag));
  return message;
}

void throwIfMisuse(const Error& error) {
  const Json details = parseJson(error.details());
  if (!details.contains("option")) return;
  for (const OptionFlag& flag : kOptionFlags) {
    if (details.contains("isUnknown") && details.at("option").get<std::string>() == flag.key)
      throw Misuse(flag.name, " does not apply to this ", flag.key.substr(0, flag.key.find('.')), ".");
  }
  throw Misuse(withFlags(error.what()));
}

}  // namespace gradlet::cli
