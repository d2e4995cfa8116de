// The one exception type of the engine.
#pragma once

#include <exception>
#include <string>

#include "base/text.h"

namespace gradlet {

/// Numbered as ONNX Runtime's OrtErrorCode.
enum class ErrorCode : uint8_t {
  Ok = 0,
  Fail = 1,
  InvalidArgument = 2,
  NoSuchFile = 3,
  RuntimeException = 6,
  InvalidProtobuf = 7,
  NotImplemented = 9,
  InvalidGraph = 10,
};

class Error : public std::exception {
 public:
  Error(ErrorCode code, std::string message) : code_(code), message_(std::move(message)) {}

  ErrorCode code() const { return code_; }
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  ErrorCode code_;
  std::string message_;
};

[[noreturn]] void throwError(ErrorCode code, std::initializer_list<TextPart> message);

template <class... Parts>
[[noreturn]] void fail(ErrorCode code, const Parts&... message) {
  throwError(code, {message...});
}

/// Fails with InvalidArgument unless `condition` holds.
template <class... Parts>
void require(bool condition, const Parts&... message) {
  if (!condition) throwError(ErrorCode::InvalidArgument, {message...});
}

}  // namespace gradlet
