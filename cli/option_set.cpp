#include "option_set.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "json.h"

namespace gradlet::cli {
namespace {

bool isWithin(std::string_view key, std::string_view option) {
  return key.starts_with(option) && (key.size() == option.size() || key[option.size()] == '.');
}

bool takesPatterns(const std::string& key) {
  const std::string list = key.substr(0, key.find_last_not_of(".0123456789") + 1);
  return list == "trainable" || list == "frozen" || list == "lora.targets" || list.ends_with(".match");
}

void flatten(const Json& value, const std::string& key, OptionSet& options) {
  const auto member = [&](const std::string& name) { return key.empty() ? name : text(key, ".", name); };
  if (value.is_string()) {
    // Flags may add members to these.
    options.set(key == "loss" || key == "optimizer" ? member("type") : key, value.get<std::string>());
  } else if (value.is_number() || value.is_boolean()) {
    options.set(key, value.is_number() ? value.get<double>() : static_cast<double>(value.get<bool>()));
  } else if (value.is_structured()) {
    if (value.is_array()) options.set(member("length"), static_cast<double>(value.size()));
    // An object with no members still has to be seen, to be checked.
    if (value.is_object() && value.empty() && !key.empty()) options.set(member(""), 1.0);
    for (const auto& [name, item] : value.items()) flatten(item, member(name), options);
  }
}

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
    const Json object = parseJson(source);
    if (!object.is_object()) fail("it is a JSON ", object.type_name());
    flatten(object, "", options);
  } catch (const std::exception& error) {
    throw Misuse(origin, " must be a JSON object: ", error.what(), ".");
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

std::string OptionSet::textOr(const std::string& key, const std::string& fallback) const {
  const auto found = values_.find(key);
  const std::string* held = found != values_.end() ? std::get_if<std::string>(&found->second) : nullptr;
  return held != nullptr ? *held : fallback;
}

std::vector<Loss> OptionSet::losses() const {
  std::vector<std::string> keys;
  while (has(text("loss.", keys.size()))) keys.push_back(text("loss.", keys.size()));
  if (keys.empty() && has("loss")) keys = {"loss"};
  std::vector<Loss> losses;
  for (const std::string& key : keys) {
    const std::string type = textOr(key, textOr(key + ".type", ""));
    Loss& loss = losses.emplace_back(Loss{textOr(key + ".output", "")});
    if (type == "crossEntropy") loss.classAxis = static_cast<int64_t>(number(key + ".classAxis").value_or(1));
    if (type == "causalLanguageModel") loss.classAxis = -1;
    if (type != "output") loss.target = textOr(key + ".target", loss.classAxis ? "labels" : "target");
  }
  return losses;
}

Options OptionSet::forEngine(const std::set<std::string>& exactNames) const {
  Options options;
  for (const auto& [key, value] : values_) {
    const std::string* held = std::get_if<std::string>(&value);
    if (held == nullptr) {
      options.set(key, std::get<double>(value));
    } else if (takesPatterns(key) && !exactNames.contains(*held)) {
      options.set(key, Pattern{*held});
    } else {
      options.set(key, *held);
    }
  }
  return options;
}

void throwIfMisuse(const Error& error) {
  std::string message = error.what();
  if (error.code() != GRADLET_INVALID_ARGUMENT || message.find("option '") == std::string::npos) return;
  for (const OptionFlag& flag : kOptionFlags) {
    const std::string mention = text("option '", flag.key, "'");
    if (message.starts_with("There is no " + mention))
      throw Misuse(flag.name, " does not apply to this ", flag.key.substr(0, flag.key.find('.')), ".");
    const size_t position = message.find(mention);
    if (position != std::string::npos) message.replace(position, mention.size(), text("option ", flag.name));
  }
  throw Misuse(message);
}

}  // namespace gradlet::cli
