#include "base/text.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <numeric>

namespace gradlet {
namespace {

size_t editDistance(std::string_view a, std::string_view b) {
  // The cost is quadratic, and names come from files.
  constexpr size_t kLongestCompared = 128;
  a = a.substr(0, kLongestCompared);
  b = b.substr(0, kLongestCompared);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

void TextPart::appendTo(std::string& text) const {
  switch (kind_) {
    case Kind::Text: text.append(static_cast<const char*>(data_), size_); break;
    case Kind::Integer: text += std::to_string(number_.integer); break;
    case Kind::Real: {
      std::array<char, 32> digits{};
      text.append(digits.data(), std::snprintf(digits.data(), digits.size(), "%g", number_.real));
      break;
    }
    case Kind::List:
      text += '[';
      for (size_t i = 0; i < size_; ++i) {
        if (i > 0) text += ", ";
        text += std::to_string(static_cast<const int64_t*>(data_)[i]);
      }
      text += ']';
      break;
  }
}

std::string concatenate(std::initializer_list<TextPart> parts) {
  std::string result;
  for (const TextPart& part : parts) part.appendTo(result);
  return result;
}

std::string lowercase(std::string_view name) {
  std::string lowered(name);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lowered;
}

std::string quotedList(std::span<const std::string> names, size_t limit) {
  if (names.empty()) return "none";
  std::string result;
  for (size_t i = 0; i < std::min(names.size(), limit); ++i) result += text(i > 0 ? ", '" : "'", names[i], "'");
  if (names.size() > limit) result += text(" and ", names.size() - limit, " more");
  return result;
}

std::vector<std::string> nearestNames(std::string_view name, std::span<const std::string> candidates, size_t count) {
  std::vector<size_t> distances;
  distances.reserve(candidates.size());
  for (const std::string& candidate : candidates) distances.push_back(editDistance(name, candidate));
  std::vector<std::string> nearest;
  while (nearest.size() < std::min(count, candidates.size())) {
    const auto best = std::ranges::min_element(distances);
    nearest.push_back(candidates[best - distances.begin()]);
    *best = SIZE_MAX;
  }
  return nearest;
}

}  // namespace gradlet
