// Nested options as a flat list of dotted keys, which hosts give one by one or as JSON:
// {optimizer: {betas: [0.9, 0.99]}} is optimizer.betas.length = 2, optimizer.betas.0 = 0.9, and so on.
#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace gradlet {

/// What JSON cannot hold. So far that is only the onnx::Model of a loss.
using Attachment = std::shared_ptr<const void>;
/// Booleans are the numbers 0 and 1.
using OptionValue = std::variant<double, std::string, Attachment>;
using OptionTree = std::map<std::string, OptionValue, std::less<>>;

/// Reads a JSON object. Members that are null are left out.
OptionTree parseOptionTree(std::string_view json);

/// A place in an OptionTree. Errors name its key, and say what was expected and found.
class Option {
 public:
  explicit Option(const OptionTree& tree, std::string key = "") : tree_(&tree), key_(std::move(key)) {}

  const std::string& key() const { return key_; }
  Option operator[](std::string_view member) const;
  Option operator[](const char* member) const { return (*this)[std::string_view(member)]; }
  bool exists() const;
  bool isText() const;
  bool isObject() const { return exists() && value() == nullptr; }

  /// Fails, with the nearest name, if this has a member that is not one of `members`.
  void allowOnly(const std::vector<std::string>& members) const;

  /// The items of a list. Anything else that exists is a list of itself.
  std::vector<Option> items() const;
  std::string text() const;
  std::string text(std::string_view fallback) const { return exists() ? text() : std::string(fallback); }
  /// The position of the text among `choices`.
  size_t choice(const std::vector<std::string>& choices) const;
  bool flag(bool fallback) const { return integer(fallback ? 1 : 0, 0, 1) == 1; }
  /// Finite, and within [lowest, highest].
  double number(double fallback, double lowest = -INFINITY, double highest = INFINITY) const;
  int64_t integer(int64_t fallback, double lowest = -kLargestExact, double highest = kLargestExact) const;
  /// A whole number of at least 1.
  int64_t count(int64_t fallback) const;
  /// Null if it is anything else.
  Attachment attachment() const;

  [[noreturn]] void reject(std::string_view expected) const;

 private:
  static constexpr double kLargestExact = 9007199254740991;

  const OptionValue* value() const;

  const OptionTree* tree_;
  std::string key_;
};

}  // namespace gradlet
