// Diagnostic lines on standard error, which is the console in a browser.
#pragma once

#include "base/text.h"

namespace gradlet {

enum class LogLevel : uint8_t { Verbose, Info, Warning, Error, Fatal };

/// Fails unless `number` is from 0 to 4.
LogLevel logLevelFrom(int64_t number);

struct Log {
  LogLevel level = LogLevel::Warning;
  std::string tag;

  /// At the default level, the level of the whole engine decides whether a line appears.
  template <class... Parts>
  void write(LogLevel severity, const Parts&... parts) const {
    if (shows(severity)) print(severity, text(parts...));
  }

  static void setEngineLevel(LogLevel level);

 private:
  bool shows(LogLevel severity) const;
  void print(LogLevel severity, const std::string& message) const;
};

}  // namespace gradlet
