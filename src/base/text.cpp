#include "base/text.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <numeric>

#include "base/suggestion.h"

namespace gradlet {
namespace {

/// Swapping two neighbours counts as one edit.
size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  std::vector<size_t> twoAbove = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    twoAbove.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1), above[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], twoAbove[j - 2] + 1);
    }
  }
  return row.back();
}

/// "lr" for "learningRate".
std::string initialsOf(std::string_view name) {
  std::string initials(name.substr(0, 1));
  for (const char letter : name) initials.append(letter >= 'A' && letter <= 'Z' ? 1 : 0, letter);
  return lowercase(initials);
}

constexpr size_t kUnlikely = SIZE_MAX;

/// Less is likelier. A slip of a few letters comes before an abbreviation, and that before a part of a longer name.
size_t unlikelihood(std::string_view given, std::string_view candidate) {
  // The cost is quadratic, and names come from files. Paths differ most at their ends.
  constexpr size_t kLongestCompared = 128;
  const auto endOf = [&](std::string_view name) {
    return lowercase(name.substr(name.size() - std::min(name.size(), kLongestCompared)));
  };
  const std::string a = endOf(given);
  const std::string b = endOf(candidate);
  const size_t mostEdits = std::min<size_t>((a.size() + 1) / 4, 3);
  if (const size_t edits = editDistance(a, b); edits <= mostEdits) return edits;
  if (a.size() > 1 && a == initialsOf(candidate)) return 4;
  return a.size() >= 3 && b.find(a) != std::string::npos ? 4 + b.size() : kUnlikely;
}

}  // namespace

void appendText(std::string& text, std::string_view part) { text += part; }

void appendText(std::string& text, DType type) { text += nameOf(type); }

void appendText(std::string& text, double number) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::snprintf(digits.data(), digits.size(), "%g", number));
}

void appendText(std::string& text, int64_t number) { text += std::to_string(number); }

void appendText(std::string& text, std::span<const int64_t> list) {
  text += '[';
  for (size_t i = 0; i < list.size(); ++i) {
    if (i > 0) text += ", ";
    appendText(text, list[i]);
  }
  text += ']';
}

void TextPart::appendCharacters(std::string& text, const void* part) { text += static_cast<const char*>(part); }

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
  for (const std::string& candidate : candidates) distances.push_back(unlikelihood(name, candidate));
  std::vector<std::string> nearest;
  while (nearest.size() < std::min(count, candidates.size())) {
    const auto best = std::ranges::min_element(distances);
    if (*best == kUnlikely) break;
    nearest.push_back(candidates[best - distances.begin()]);
    *best = kUnlikely;
  }
  return nearest;
}

std::string suggestNames(std::string_view name, std::span<const std::string> candidates) {
  const std::vector<std::string> nearest = nearestNames(name, candidates);
  if (!nearest.empty()) return text(" The nearest names are ", quotedList(nearest), ".");
  constexpr size_t kMostListed = 8;
  return candidates.empty() || candidates.size() > kMostListed ? ""
                                                               : text(" There are only ", quotedList(candidates), ".");
}

}  // namespace gradlet
