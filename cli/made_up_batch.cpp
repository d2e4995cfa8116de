#include "made_up_batch.h"

#include <algorithm>
#include <charconv>
#include <random>

#include "text.h"

namespace gradlet::cli {
namespace {

using Sizes = std::map<std::string, size_t>;

Sizes parseSizes(std::span<const std::string> dimensions) {
  Sizes sizes;
  for (const std::string& dimension : dimensions) {
    const size_t sign = dimension.rfind('=');
    const char* end = dimension.data() + dimension.size();
    int32_t size = 0;
    if (sign == std::string::npos || std::from_chars(dimension.data() + sign + 1, end, size).ptr != end || size < 1)
      throw Misuse("--dim takes NAME=SIZE, but it got '", dimension, "'.");
    sizes[dimension.substr(0, sign)] = size;
  }
  return sizes;
}

Shape shapeFor(const Input& input, size_t batchSize, const Sizes& sizes) {
  const std::optional<std::vector<Dimension>>& dims = input.forms[0].dims;
  if (!dims) throw Misuse("The input '", input.name, "' declares no shape. Give --data.");
  Shape shape;
  for (const auto& [size, label] : *dims) {
    if (!size && !shape.empty() && !sizes.contains(label))
      throw Misuse("The input '", input.name, "' has the symbolic size '", label, "'. Give --dim ", label,
                   "=SIZE, or --data.");
    shape.push_back(size ? *size : (shape.empty() ? batchSize : sizes.at(label)));
  }
  return shape;
}

/// Floats lie between 0 and 1. Whole numbers are 1, which serves as a token, a mask and a label.
Tensor makeUp(int type, const Shape& shape, BatchStorage& storage) {
  double count = 1;
  for (const size_t size : shape) count *= static_cast<double>(size);
  if (count > INT32_MAX) fail("A batch of shape ", shapeText(shape), " has more elements than a tensor can.");
  std::vector<float> values(elementCount(shape), 1);
  std::minstd_rand random;
  if (type == GRADLET_FLOAT32 || type == GRADLET_FLOAT64)
    std::ranges::generate(values, [&] { return std::uniform_real_distribution<float>()(random); });
  const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
  std::vector<std::byte>& converted = storage.emplace_back(values.size() * numberType(type).width);
  convert({GRADLET_FLOAT32, shape, {bytes.begin(), bytes.end()}}, 0, values.size(), type, converted.data());
  return {type, converted, shape};
}

}  // namespace

Tensors makeUpBatch(const TrainingSession& session, size_t batchSize, std::span<const std::string> dimensions,
                    BatchStorage& storage) {
  const Sizes sizes = parseSizes(dimensions);
  std::map<std::string, Shape> shapes;
  for (const Input& input : inputsOf(session, Graph::Train)) {
    if (!input.isAddedByLoss) shapes[input.name] = shapeFor(input, batchSize, sizes);
  }
  Tensors feeds;
  for (const Input& input : inputsOf(session, Graph::Train, shapes))
    feeds.emplace(input.name, makeUp(input.forms[0].type, shapeFor(input, batchSize, sizes), storage));
  return feeds;
}

}  // namespace gradlet::cli
