#include "npy.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "text.h"

namespace gradlet::cli {
namespace {

constexpr size_t kMostAxes = 64;

struct Header {
  std::string description;  // of the element type, such as "<f4"
  bool isFortran = false;
  Shape shape;
};

/// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view literal) : rest_(literal) {}

  Header parse() {
    std::optional<std::string> description;
    std::optional<bool> isFortran;
    std::optional<Shape> shape;
    takeItems("{", "}", [&] {
      const std::string key = takeString();
      expect(take(":"));
      if (key == "descr") {
        if (take("[")) fail("it is a structured array; save each field as an array of its own");
        description = takeString();
      } else if (key == "fortran_order") {
        isFortran = take("True");
        expect(*isFortran || take("False"));
      } else {
        expect(key == "shape");
        shape = takeShape();
      }
    });
    if (!description || !isFortran || !shape) reject();
    return {*description, *isFortran, *shape};
  }

 private:
  [[noreturn]] static void reject() { fail("its header is damaged"); }

  static void expect(bool isWellFormed) {
    if (!isWellFormed) reject();
  }

  void skipSpace() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool take(std::string_view token) {
    skipSpace();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void takeItems(std::string_view opening, std::string_view closing, const std::function<void()>& takeItem) {
    expect(take(opening));
    while (!take(closing)) {
      takeItem();
      if (!take(",")) return expect(take(closing));
    }
  }

  std::string takeString() {
    const std::string_view quote = take("'") ? "'" : "\"";
    expect(quote == "'" || take(quote));
    const size_t length = rest_.find(quote);
    expect(length != std::string_view::npos);
    std::string string(rest_.substr(0, length));
    rest_.remove_prefix(length + 1);
    return string;
  }

  Shape takeShape() {
    Shape shape;
    takeItems("(", ")", [&] {
      skipSpace();
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
      expect(error == std::errc() && shape.size() <= kMostAxes);
      rest_.remove_prefix(end - rest_.data());
      take("L");  // as Python 2 wrote long integers
    });
    return shape;
  }

  std::string_view rest_;
};

const NumberType& typeDescribed(std::string_view description) {
  const std::string_view code = description.substr(std::min(description.find_first_not_of("<>|="), description.size()));
  for (const NumberType& type : numberTypes()) {
    if (type.code == code) return type;
  }
  if (code.starts_with('O')) {
    fail(
        "it holds pickled Python objects, as NumPy saves rows of unequal length or mixed types. Save an array of "
        "numbers with rows of one shape");
  }
  if (code.starts_with('U') || code.starts_with('S'))
    fail("it holds text ('", description, "'), but numbers are expected. For labels, save the number of each class");
  fail("its type is '", description, "', but booleans, integers or floats of at most 64 bits are expected");
}

/// Exact as far as any file's size goes, and it cannot wrap around.
double byteCountOf(const Shape& shape, size_t width) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  auto count = static_cast<double>(width);
  for (const size_t size : shape) count *= static_cast<double>(size);
  return count;
}

std::vector<std::byte> inRowMajorOrder(const Array& array, size_t width) {
  // Axes of one element would only slow the counting.
  Shape sizes = array.shape;
  std::erase(sizes, 1);
  Shape strides;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    strides.push_back(axis == 0 ? width : strides.back() * sizes[axis - 1]);
  std::vector<std::byte> result(array.bytes.size());
  Shape position(sizes.size());
  for (size_t to = 0, from = 0; to < result.size(); to += width) {
    std::memcpy(&result[to], &array.bytes[from], width);
    for (size_t axis = sizes.size(); axis-- > 0;) {
      from += strides[axis];
      if (++position[axis] < sizes[axis]) break;
      from -= strides[axis] * sizes[axis];
      position[axis] = 0;
    }
  }
  return result;
}

}  // namespace

Array readNpy(uint64_t fileSize, const std::function<void(std::span<std::byte>)>& fill) {
  uint64_t left = fileSize;
  const auto take = [&](size_t size) {
    if (size > left) fail("it ends within its header");
    left -= size;
    std::string bytes(size, '\0');
    fill(std::as_writable_bytes(std::span(bytes)));
    return bytes;
  };
  if (take(kNpySignature.size()) != kNpySignature) fail("it is not in NumPy's .npy format");
  const int version = static_cast<uint8_t>(take(2)[0]);
  if (version < 1 || version > 3) fail("it has version ", version, " of the .npy format, and 1 to 3 are known");
  size_t headerSize = 0;
  for (size_t i = 0; const char digit : take(version == 1 ? 2 : 4))
    headerSize |= size_t{static_cast<uint8_t>(digit)} << 8 * i++;
  const Header header = HeaderParser(take(headerSize)).parse();

  const NumberType& type = typeDescribed(header.description);
  const double needed = byteCountOf(header.shape, type.width);
  if (needed != static_cast<double>(left)) {
    fail(type.name, shapeText(header.shape), " takes ", withDecimals(needed, 0), " bytes, but it has ", left);
  }
  Array array{type.type, header.shape, std::vector<std::byte>(left)};
  fill(array.bytes);
  if (header.description.starts_with(std::endian::native == std::endian::little ? '>' : '<')) {
    for (size_t start = 0; start < array.bytes.size(); start += type.width)
      std::ranges::reverse(std::span(array.bytes).subspan(start, type.width));
  }
  if (header.isFortran) array.bytes = inRowMajorOrder(array, type.width);
  return array;
}

}  // namespace gradlet::cli
