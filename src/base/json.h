// Writes JSON.
#pragma once

#include <utility>

#include "base/text.h"

namespace gradlet {

/// A JSON value, kept as its text.
class Json {
 public:
  using Member = std::pair<std::string_view, Json>;

  /// null
  Json();
  // NOLINTBEGIN(google-explicit-constructor): converting is this class's purpose.
  Json(std::string_view string);
  Json(const char* string) : Json(std::string_view(string)) {}
  Json(const std::string& string) : Json(std::string_view(string)) {}
  Json(DType type) : Json(nameOf(type)) {}
  Json(bool flag);
  Json(std::integral auto number) : text_(gradlet::text(number)) {}
  /// Reading these gives the same bits. JSON has no numbers that are not finite, so those are JavaScript's names for
  /// them, as strings.
  Json(double number);
  Json(float number);
  // NOLINTEND(google-explicit-constructor)

  static Json object(std::initializer_list<Member> members = {});
  static Json array();
  template <class List>
  static Json array(const List& items) {
    Json list = array();
    for (const auto& item : items) list.add(item);
    return list;
  }

  /// Appends to an array.
  Json& add(const Json& item);
  /// Appends to an object.
  Json& add(std::string_view key, const Json& value);

  const std::string& text() const { return text_; }

 private:
  Json& insert(std::string_view entry);

  std::string text_;
};

}  // namespace gradlet
