// Arrays of numbers as a data file has them, and their conversion to the types that a model takes.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gradlet::cli {

using Shape = std::vector<size_t>;

/// In row-major order and in this machine's byte order.
struct Array {
  int type = 0;  // such as GRADLET_FLOAT32
  Shape shape;
  std::vector<std::byte> bytes;
};

struct NumberType {
  int type;
  std::string_view name;  // in NumPy and in the engine
  std::string_view code;  // in an .npy file
  size_t width;
};

/// Those that an array may have.
std::span<const NumberType> numberTypes();
const NumberType& numberType(int type);

size_t elementCount(std::span<const size_t> shape);

struct Misfit {
  size_t index;
  double value;
};

/// The first element that `type` cannot hold. Rounding to a float is no loss. `type` is not float16.
std::optional<Misfit> findMisfit(const Array& array, int type);
/// Writes `count` elements from `first` on, none of which is a misfit.
void convert(const Array& array, size_t first, size_t count, int type, std::byte* result);

}  // namespace gradlet::cli
