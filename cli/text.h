// Messages, the errors that carry them, and what the command prints.
#pragma once

#include <cstdint>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace gradlet::cli {

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream joined;
  (joined << ... << parts);
  return joined.str();
}

/// A mistake on the command line, which has an exit code of its own.
struct Misuse : std::runtime_error {
  template <class... Parts>
  explicit Misuse(const Parts&... message) : std::runtime_error(text(message...)) {}
};

template <class... Parts>
[[noreturn]] void fail(const Parts&... message) {
  throw std::runtime_error(text(message...));
}

std::string join(std::span<const std::string> items, std::string_view separator = ", ");
/// "'a', 'b'", cut short if it is long, or "none".
std::string quotedList(std::span<const std::string> names);
/// "[2, 3]"
std::string shapeText(std::span<const size_t> shape);
/// "1 epoch", "2 epochs"
std::string countOf(uint64_t count, std::string_view noun);
std::string withDecimals(double number, int decimals);
/// "12.5 MB"
std::string bytesText(uint64_t bytes);

/// With its control characters spelled out, so that a name from a file cannot drive the terminal.
std::string printable(std::string_view line);
/// On standard output, at once.
void printLine(std::string_view line = "");
/// On standard error. `kind` is "error" or "warning".
void printProblem(std::string_view kind, std::string_view message);

using Table = std::vector<std::vector<std::string>>;
/// Indented, in columns. Those from `firstNumber` on are aligned to the right.
void printTable(const Table& rows, size_t firstNumber = SIZE_MAX);

}  // namespace gradlet::cli
