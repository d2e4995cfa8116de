#include "base/json.h"

#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>

namespace gradlet {
namespace {

/// `significant` digits are enough for any number of the type. Fewer are used where they give the same number.
template <class Real>
std::string digitsOf(Real number, int significant) {
  if (std::isnan(number)) return R"("NaN")";
  if (std::isinf(number)) return number > 0 ? R"("Infinity")" : R"("-Infinity")";
  std::array<char, 32> buffer{};
  for (int count = significant - 3; count <= significant; ++count) {
    std::snprintf(buffer.data(), buffer.size(), "%.*g", count, static_cast<double>(number));
    if (static_cast<Real>(std::strtod(buffer.data(), nullptr)) == number) break;
  }
  // A native program's locale may have another decimal sign.
  std::string digits(buffer.data());
  if (const size_t comma = digits.find(','); comma != std::string::npos) digits[comma] = '.';
  return digits;
}

}  // namespace

Json::Json() : text_("null") {}

Json::Json(std::string_view string) : text_("\"") {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  for (const char letter : string) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || letter == '"' || letter == '\\') {
      text_ += gradlet::text("\\u00", kHexDigits.substr(code >> 4, 1), kHexDigits.substr(code & 15, 1));
    } else {
      text_ += letter;
    }
  }
  text_ += '"';
}

Json::Json(bool flag) : text_(flag ? "true" : "false") {}
Json::Json(double number) : text_(digitsOf(number, 17)) {}
Json::Json(float number) : text_(digitsOf(number, 9)) {}

Json Json::object(std::initializer_list<Member> members) {
  Json object;
  object.text_ = "{}";
  for (const auto& [key, value] : members) object.add(key, value);
  return object;
}

Json Json::array() {
  Json array;
  array.text_ = "[]";
  return array;
}

Json& Json::add(const Json& item) { return insert(item.text_); }

Json& Json::add(std::string_view key, const Json& value) { return insert(Json(key).text_ + ':' + value.text_); }

Json& Json::insert(std::string_view entry) {
  // One insertion leaves the text whole if memory runs out.
  text_.insert(text_.size() - 1, gradlet::text(text_.size() > 2 ? "," : "", entry));
  return *this;
}

}  // namespace gradlet
