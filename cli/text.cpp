#include "text.h"

#include <algorithm>
#include <cstdio>
#include <iomanip>

namespace gradlet::cli {

std::string join(std::span<const std::string> items, std::string_view separator) {
  std::string joined;
  for (const std::string& item : items) joined.append(&item == items.data() ? "" : separator).append(item);
  return joined;
}

std::string quotedList(std::span<const std::string> names) {
  constexpr size_t kMost = 20;
  if (names.empty()) return "none";
  return text("'", join(names.first(std::min(names.size(), kMost)), "', '"), "'",
              names.size() > kMost ? text(" and ", names.size() - kMost, " more") : "");
}

std::string shapeText(std::span<const size_t> shape) {
  std::vector<std::string> sizes;
  for (const size_t size : shape) sizes.push_back(std::to_string(size));
  return text("[", join(sizes), "]");
}

std::string countOf(uint64_t count, std::string_view noun) { return text(count, " ", noun, count == 1 ? "" : "s"); }

std::string withDecimals(double number, int decimals) { return text(std::fixed, std::setprecision(decimals), number); }

std::string bytesText(uint64_t bytes) {
  auto amount = static_cast<double>(bytes);
  const char* unit = " B";
  for (const char* larger : {" kB", " MB", " GB"}) {
    if (amount < 1000) break;
    amount /= 1000;
    unit = larger;
  }
  return withDecimals(amount, bytes < 1000 ? 0 : 1) + unit;
}

std::string printable(std::string_view line) {
  std::string shown;
  for (size_t i = 0; i < line.size(); ++i) {
    const auto byteAt = [&](size_t index) { return index < line.size() ? static_cast<uint8_t>(line[index]) : 0; };
    // The second range of control characters takes two bytes in UTF-8.
    const bool isWideControl = byteAt(i) == 0xc2 && byteAt(i + 1) >= 0x80 && byteAt(i + 1) < 0xa0;
    if (isWideControl) ++i;
    if (isWideControl || byteAt(i) < ' ' || byteAt(i) == 0x7f) {
      shown += text("\\x", std::hex, std::setw(2), std::setfill('0'), byteAt(i));
    } else {
      shown += line[i];
    }
  }
  return shown;
}

void printLine(std::string_view line) {
  std::puts(printable(line).c_str());
  std::fflush(stdout);
}

void printProblem(std::string_view kind, std::string_view message) {
  // The engine lists some problems one to a line.
  std::istringstream lines(text("gradlet: ", kind, ": ", message));
  for (std::string line; std::getline(lines, line);) std::fputs((printable(line) + "\n").c_str(), stderr);
}

void printTable(const Table& rows, size_t firstNumber) {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], printable(row[i]).size());
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line += text("  ", i < firstNumber ? std::left : std::right, std::setw(widths[i]), printable(row[i]));
    printLine(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

}  // namespace gradlet::cli
