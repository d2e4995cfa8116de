// The inputs and outputs of an operator, by the names that its schema gives them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace gradlet::lower {

/// It is written as "data (shape) -> reshaped", and only a few numbers of that reach the binary.
///
/// - A plain name is data, which a gradient flows into.
/// - A name in parentheses is not: a shape, a bound, an index, or anything whose effect comes only in steps.
/// - A name after '!' is not supported, and only keeps the place of the inputs after it.
/// - A last name that ends in "..." stands for any number of values.
/// - Without an arrow there is one output.
class Signature {
 public:
  consteval Signature(const char* text) {  // NOLINT(google-explicit-constructor)
    bool isOutput = false;
    size_t index = 0;
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view name = rest.substr(0, rest.find(' '));
      rest.remove_prefix(std::min(name.size() + 1, rest.size()));
      if (name == "->") {
        isOutput = true;
        index = 0;
        continue;
      }
      const auto places = (name.ends_with("...") ? ~0U : 1U) << index++;
      if (name.starts_with('!')) continue;
      (isOutput ? outputs_ : inputs_) |= places;
      if (!isOutput && !name.starts_with('(')) data_ |= places;
    }
  }

  bool takesInput(size_t index) const { return holds(inputs_, index); }
  bool givesOutput(size_t index) const { return holds(outputs_, index); }
  bool isData(size_t index) const { return holds(data_, index); }
  bool hasGradient() const { return data_ != 0; }

 private:
  /// One bit for each position. The last also stands for all later ones.
  using Places = uint32_t;

  static bool holds(Places places, size_t index) { return (places >> std::min<size_t>(index, 31) & 1) != 0; }

  Places inputs_ = 0;
  Places data_ = 0;
  Places outputs_ = 1;
};

}  // namespace gradlet::lower
