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

void appendText(std::string& text, std::string_view part);
void appendText(std::string& text, DType type);
void appendText(std::string& text, double number);
void appendText(std::string& text, int64_t number);
void appendText(std::string& text, std::span<const int64_t> list);

/// Anything that can stand in a message. It borrows what it is given, so it lives for one expression. It is only two
/// words, because the engine makes thousands of them.
class TextPart {
 public:
  // NOLINTBEGIN(google-explicit-constructor): converting is this class's purpose.
  [[gnu::always_inline]] TextPart(const char* text) : part_(text), append_(appendCharacters) {}
  template <class Part>
  [[gnu::always_inline]] TextPart(const Part& part) : part_(&part), append_(appendAs<Part>) {}
  // NOLINTEND(google-explicit-constructor)

  void appendTo(std::string& text) const { append_(text, part_); }

 private:
  static void appendCharacters(std::string& text, const void* part);

  template <class Part>
  static void appendAs(std::string& text, const void* part) {
    if constexpr (std::integral<Part>) {
      appendText(text, static_cast<int64_t>(*static_cast<const Part*>(part)));
    } else {
      appendText(text, *static_cast<const Part*>(part));
    }
  }

  const void* part_;
  void (*append_)(std::string&, const void*);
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

/// The few `candidates` that `name` is most likely a misspelling or an abbreviation of, nearest first.
std::vector<std::string> nearestNames(std::string_view name, std::span<const std::string> candidates, size_t count = 3);

}  // namespace gradlet
