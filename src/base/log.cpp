#include "base/log.h"

#include <array>
#include <atomic>
#include <cstdio>

#include "base/error.h"

#ifdef __EMSCRIPTEN__
#include <emscripten/console.h>
#endif

namespace gradlet {
namespace {

std::atomic<LogLevel>& engineLevel() {
  static std::atomic<LogLevel> level = LogLevel::Warning;
  return level;
}

}  // namespace

LogLevel logLevelFrom(int64_t number) {
  require(number >= 0 && number <= static_cast<int64_t>(LogLevel::Fatal), "A log level must be from 0 to 4, but it is ",
          number, ".");
  return static_cast<LogLevel>(number);
}

void Log::setEngineLevel(LogLevel level) { engineLevel() = level; }

bool Log::shows(LogLevel severity) const {
  return severity >= (level == LogLevel::Warning ? engineLevel().load() : level);
}

void Log::print(LogLevel severity, const std::string& message) const {
  static constexpr std::array<std::string_view, 5> kNames{"verbose", "info", "warning", "error", "fatal"};
  const std::string line =
      text("[gradlet ", kNames[static_cast<size_t>(severity)], tag.empty() ? "" : " ", tag, "] ", message);
#ifdef __EMSCRIPTEN__
  emscripten_console_warn(line.c_str());
#else
  std::fputs((line + "\n").c_str(), stderr);
#endif
}

}  // namespace gradlet
