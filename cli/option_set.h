// The options of fromModel, gathered from flags and from JSON, in a form that the commands can look into.
#pragma once

#include <set>
#include <variant>

#include "gradlet/gradlet.hpp"
#include "option_flags.h"

namespace gradlet::cli {

class OptionSet {
 public:
  using Value = std::variant<double, std::string>;

  /// `source` is an object as fromModel takes it, or what `toJson` gave. `origin` names it in errors.
  static OptionSet fromJson(const std::string& source, std::string_view origin);
  std::string toJson() const;

  void set(const std::string& key, Value value) { values_[key] = std::move(value); }
  void setList(const std::string& key, const std::vector<Value>& items);
  void setFromFlag(const OptionFlag& flag, const std::vector<std::string>& arguments);
  /// Its options replace those of the same name.
  void overlay(const OptionSet& other);

  /// Whether there is that option or a member of it.
  bool has(const std::string& key) const { return !only({key}).values_.empty(); }
  /// Those options, with their members, or all the others.
  OptionSet only(const std::vector<std::string>& keys) const { return select(keys, true); }
  OptionSet without(const std::vector<std::string>& keys) const { return select(keys, false); }
  /// The flag of some option, or else its key. Empty if there is none.
  std::string nameOfAny() const;
  std::optional<double> number(const std::string& key) const;

  /// The paths of the losses that are models.
  std::vector<std::string> lossFiles() const;
  /// Where an option takes patterns, text that is not one of `exactNames` is a regular expression.
  Options forEngine(const std::set<std::string>& exactNames = {}) const;

 private:
  OptionSet select(const std::vector<std::string>& keys, bool keepsThem) const;

  /// By dotted key, as in gradlet.h.
  std::map<std::string, Value> values_;
};

/// A message of the engine, with flags in place of the options that it mentions.
std::string withFlags(std::string message);

/// If the engine complains of an option, this throws Misuse that names the option's flag.
void throwIfMisuse(const Error& error);

template <class UseOptions>
auto blamingFlags(const UseOptions& useOptions) {
  try {
    return useOptions();
  } catch (const Error& error) {
    throwIfMisuse(error);
    throw;
  }
}

}  // namespace gradlet::cli
