// Errors with facts that a host can act on, so that none has to read their text.
#pragma once

#include "base/error.h"
#include "base/json.h"

namespace gradlet {

class DetailedError : public Error {
 public:
  /// `details` is an object, as GradletGetLastErrorDetails describes.
  DetailedError(ErrorCode code, std::string message, Json details)
      : Error(code, std::move(message)), details_(std::move(details)) {}

  const Json& details() const { return details_; }

 private:
  Json details_;
};

[[noreturn]] void throwOptionError(std::string_view key, std::initializer_list<TextPart> message);

/// Blames the option with that dotted key. The message should have the key in single quotes.
template <class... Parts>
[[noreturn]] void failOnOption(std::string_view key, const Parts&... message) {
  throwOptionError(key, {message...});
}

}  // namespace gradlet
