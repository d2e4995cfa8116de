#include "base/option_tree.h"

#include <algorithm>

#include "base/detailed_error.h"

namespace gradlet {
namespace {

/// A member with a dot lies deeper. It is only suggested, to someone who put it too high.
std::string suggestMember(const std::string& unknown, const std::vector<std::string>& members) {
  std::vector<std::string> lastParts;
  std::vector<std::string> here;
  for (const std::string& member : members) {
    if (lastParts.emplace_back(member.substr(member.rfind('.') + 1)) == member) here.push_back(member);
  }
  const std::vector<std::string> nearest = nearestNames(unknown, lastParts, 1);
  if (nearest.empty()) return text(" The options here are ", quotedList(here), ".");
  return text(" The nearest name is '", members[std::ranges::find(lastParts, nearest[0]) - lastParts.begin()],
              "'; the options here are ", quotedList(here), ".");
}

}  // namespace

Option Option::operator[](std::string_view member) const {
  return Option(*tree_, key_.empty() ? std::string(member) : gradlet::text(key_, ".", member));
}

const OptionValue* Option::value() const {
  const auto found = tree_->find(key_);
  return found == tree_->end() ? nullptr : &found->second;
}

bool Option::exists() const {
  const std::string prefix = (*this)[""].key_;
  const auto child = tree_->lower_bound(prefix);
  return value() != nullptr || (child != tree_->end() && child->first.starts_with(prefix));
}

bool Option::isText() const { return std::get_if<std::string>(value()) != nullptr; }

void Option::allowOnly(const std::vector<std::string>& members) const {
  if (value() != nullptr || (*this)["length"].exists()) reject("an object");
  const std::string prefix = (*this)[""].key_;
  for (auto entry = tree_->lower_bound(prefix); entry != tree_->end() && entry->first.starts_with(prefix); ++entry) {
    const std::string member =
        entry->first.substr(prefix.size(), entry->first.find('.', prefix.size()) - prefix.size());
    if (member.empty() || std::ranges::count(members, member) > 0) continue;
    throw DetailedError(ErrorCode::InvalidArgument,
                        gradlet::text("There is no option '", prefix, member, "'.", suggestMember(member, members)),
                        Json::object({{"option", prefix + member}, {"isUnknown", true}}));
  }
}

std::vector<Option> Option::items() const {
  const Option length = (*this)["length"];
  if (!length.exists()) return exists() ? std::vector{*this} : std::vector<Option>();
  std::vector<Option> list;
  const int64_t count = length.integer(0, 0, static_cast<double>(tree_->size()));
  list.reserve(count);
  for (int64_t i = 0; i < count; ++i) list.push_back((*this)[std::to_string(i)]);
  return list;
}

std::string Option::text() const {
  if (!isText()) reject("a string");
  return std::get<std::string>(*value());
}

size_t Option::choice(const std::vector<std::string>& choices) const {
  const auto found = isText() ? std::ranges::find(choices, text()) : choices.end();
  if (found == choices.end()) reject(gradlet::text("one of ", quotedList(choices)));
  return found - choices.begin();
}

double Option::number(double fallback, double lowest, double highest) const {
  if (!exists()) return fallback;
  const double* given = std::get_if<double>(value());
  if (given != nullptr && std::isfinite(*given) && *given >= lowest && *given <= highest) return *given;
  if (std::isfinite(highest)) reject(gradlet::text("a number from ", lowest, " to ", highest));
  reject(std::isfinite(lowest) ? gradlet::text("a finite number of at least ", lowest) : "a finite number");
}

int64_t Option::integer(int64_t fallback, double lowest, double highest) const {
  if (!exists()) return fallback;
  const double given = number(0, lowest, highest);
  if (given != std::floor(given)) reject("a whole number");
  return static_cast<int64_t>(given);
}

int64_t Option::count(int64_t fallback) const {
  if (!exists()) return fallback;
  constexpr std::string_view kExpected = "a whole number of at least 1";
  if (isText())
    failOnOption(key_, "The option '", key_, "' must be ", kExpected, ", but it is the string '", text(), "'.");
  const double* given = std::get_if<double>(value());
  if (given == nullptr || !(*given >= 1 && *given <= kLargestExact) || *given != std::floor(*given)) reject(kExpected);
  return static_cast<int64_t>(*given);
}

Attachment Option::attachment() const {
  const Attachment* given = std::get_if<Attachment>(value());
  return given != nullptr ? *given : nullptr;
}

void Option::reject(std::string_view expected) const {
  std::string found = exists() ? "a list or an object" : "missing";
  if (const double* number = std::get_if<double>(value())) found = gradlet::text(*number);
  if (const std::string* string = std::get_if<std::string>(value())) found = gradlet::text("'", *string, "'");
  failOnOption(key_, "The option '", key_, "' must be ", expected, ", but it is ", found, ".");
}

}  // namespace gradlet
