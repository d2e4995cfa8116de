// Builds messages without iostream, which would add much to the WebAssembly download.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/dtype.h"

namespace gradlet {

/// Anything that can stand in a message. It borrows what it is given, so it lives for one expression.
class TextPart {
 public:
  // NOLINTBEGIN(google-explicit-constructor): converting is this class's purpose.
  TextPart(const char* text) : TextPart(std::string_view(text)) {}
  TextPart(const std::string& text) : TextPart(std::string_view(text)) {}
  TextPart(std::string_view text) : kind_(Kind::Text), data_(text.data()), size_(text.size()) {}
  TextPart(DType type) : TextPart(nameOf(type)) {}
  TextPart(double number) : kind_(Kind::Real), number_{.real = number} {}
  TextPart(std::integral auto number) : kind_(Kind::Integer), number_{.integer = static_cast<int64_t>(number)} {}
  TextPart(std::span<const int64_t> list) : kind_(Kind::List), data_(list.data()), size_(list.size()) {}
  TextPart(const std::vector<int64_t>& list) : TextPart(std::span(list)) {}
  // NOLINTEND(google-explicit-constructor)

  void appendTo(std::string& text) const;

 private:
  enum class Kind : uint8_t { Text, Real, Integer, List };
  Kind kind_;
  const void* data_ = nullptr;
  size_t size_ = 0;
  Scalar number_{};
};

std::string concatenate(std::initializer_list<TextPart> parts);

template <class... Parts>
std::string text(const Parts&... parts) {
  return concatenate({parts...});
}

/// Of ASCII letters only.
std::string lowercase(std::string_view name);

/// "'a', 'b', 'c'", cut short after `limit` names.
std::string quotedList(std::span<const std::string> names, size_t limit = 20);

/// The few `candidates` that `name` is most likely a misspelling of, nearest first.
std::vector<std::string> nearestNames(std::string_view name, std::span<const std::string> candidates, size_t count = 3);

}  // namespace gradlet
