// Reads JSON into an OptionTree. A JSON library would add a tenth to the WebAssembly download.
#include <algorithm>
#include <array>
#include <clocale>
#include <cstdlib>

#include "base/error.h"
#include "base/option_tree.h"

namespace gradlet {
namespace {

void appendUtf8(std::string& string, uint32_t code) {
  const int followers = (code >= 0x80 ? 1 : 0) + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  constexpr std::array<uint32_t, 4> kLeadBits{0, 0xC0, 0xE0, 0xF0};
  string += static_cast<char>(kLeadBits[followers] | code >> (6 * followers));
  for (int i = followers; i-- > 0;) string += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

class JsonReader {
 public:
  explicit JsonReader(std::string_view json) : json_(json) {}

  OptionTree readAll() {
    expect(take("{"), "an object");
    readMembers("", 0);
    skipSpace();
    expect(position_ == json_.size(), "the end");
    return std::move(tree_);
  }

 private:
  void expect(bool holds, std::string_view expected) const {
    require(holds, "The JSON is malformed: at byte ", position_, " there should be ", expected, ".");
  }

  void skipSpace() { position_ = std::min(json_.find_first_not_of(" \t\r\n", position_), json_.size()); }

  bool takeHere(std::string_view token) {
    if (!json_.substr(position_).starts_with(token)) return false;
    position_ += token.size();
    return true;
  }

  bool take(std::string_view token) {
    skipSpace();
    return takeHere(token);
  }

  /// The position of the next character among `choices`.
  size_t takeOneOf(std::string_view choices, std::string_view expected) {
    const size_t found = position_ < json_.size() ? choices.find(json_[position_++]) : std::string_view::npos;
    expect(found != std::string_view::npos, expected);
    return found;
  }

  uint32_t readCodeUnit() {
    uint32_t code = 0;
    for (int i = 0; i < 4; ++i) {
      const size_t digit = takeOneOf("0123456789abcdefABCDEF", "a hexadecimal digit");
      code = 16 * code + (digit < 16 ? digit : digit - 6);
    }
    return code;
  }

  /// After the opening quote.
  std::string readString() {
    std::string string;
    while (!takeHere("\"")) {
      expect(position_ < json_.size(), "a closing quote");
      if (takeHere("\\u")) {
        uint32_t code = readCodeUnit();
        const bool isHighSurrogate = (code & 0xFC00) == 0xD800;
        if (isHighSurrogate && takeHere("\\u")) code = 0x10000 + ((code & 0x3FF) << 10) + (readCodeUnit() & 0x3FF);
        appendUtf8(string, code);
      } else if (takeHere("\\")) {
        string += "\"\\/\b\f\n\r\t"[takeOneOf("\"\\/bfnrt", "an escape")];
      } else {
        string += json_[position_++];
      }
    }
    return string;
  }

  double readNumber() {
    std::string digits(json_.substr(position_, json_.find_first_not_of("+-.0123456789eE", position_) - position_));
    // A native program's locale may have another decimal sign.
    std::ranges::replace(digits, '.', *std::localeconv()->decimal_point);
    char* end = nullptr;
    const double number = std::strtod(digits.c_str(), &end);
    expect(!digits.empty() && *end == '\0', "a value");
    position_ += digits.size();
    return number;
  }

  void readMembers(const std::string& prefix, int depth) {
    for (bool isFirst = true; !take("}"); isFirst = false) {
      expect((isFirst || take(",")) && take("\""), "a name in quotes");
      const std::string key = prefix + readString();
      expect(take(":"), "a colon");
      readValue(key, depth + 1);
    }
  }

  void readValue(const std::string& key, int depth) {
    constexpr int kDeepest = 32;
    expect(depth <= kDeepest, "less nesting");
    if (take("{")) {
      const size_t before = tree_.size();
      readMembers(key + '.', depth);
      // An object with no members still has to be seen, to be checked.
      if (tree_.size() == before) tree_[key + '.'] = 1.0;
    } else if (take("[")) {
      int64_t length = 0;
      for (; !take("]"); ++length) {
        expect(length == 0 || take(","), "a comma");
        readValue(text(key, ".", length), depth + 1);
      }
      tree_[key + ".length"] = static_cast<double>(length);
    } else if (take("\"")) {
      tree_[key] = readString();
    } else if (!take("null")) {
      const bool isTrue = take("true");
      tree_[key] = isTrue || take("false") ? static_cast<double>(isTrue) : readNumber();
    }
  }

  std::string_view json_;
  size_t position_ = 0;
  OptionTree tree_;
};

}  // namespace

OptionTree parseOptionTree(std::string_view json) { return JsonReader(json).readAll(); }

}  // namespace gradlet
