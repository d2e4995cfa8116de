#include "surgery/tied_layers.h"

#include <algorithm>
#include <array>
#include <unordered_map>

namespace gradlet::surgery {
namespace {

constexpr int64_t kRows = 8;
/// No block of quantized weights is shorter, so these share a scale.
constexpr int64_t kColumns = 16;
using Corner = std::array<std::array<double, kColumns>, kRows>;

/// The first numbers or codes of a matrix that has a row for each of `rows` tokens, unless it `isTransposed`.
/// `codeBits` is the size of the codes if the tensor packs them into bytes.
std::optional<Corner> cornerOf(const Tensor& matrix, int64_t rows, int64_t codeBits, bool isTransposed) {
  const bool hasNibbles = matrix.isPacked() && (matrix.type() == DType::Int4 || matrix.type() == DType::Uint4);
  if (matrix.isPacked() && !hasNibbles) return std::nullopt;
  int64_t bits = hasNibbles ? 4 : 8 * static_cast<int64_t>(sizeOf(matrix.type()));
  if (matrix.type() == DType::Uint8 && (codeBits == 2 || codeBits == 4)) bits = codeBits;
  const int64_t columns = bits > 0 ? 8 * static_cast<int64_t>(matrix.byteSize()) / bits / rows : 0;
  if (columns < kColumns) return std::nullopt;
  const auto indexOf = [&](int64_t row, int64_t column) {
    return isTransposed ? column * rows + row : row * columns + column;
  };
  const Tensor start = matrix.readBytes(0, divideRoundingUp<int64_t>((indexOf(kRows - 1, kColumns - 1) + 1) * bits, 8))
                           .reinterpreted(bits < 8 ? DType::Uint8 : matrix.type());
  Corner corner{};
  for (int64_t row = 0; row < kRows; ++row) {
    for (int64_t column = 0; column < kColumns; ++column) {
      const int64_t index = indexOf(row, column);
      if (bits >= 8) {
        corner[row][column] = start.number(index);
        continue;
      }
      const int code = start.elements<uint8_t>()[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
      corner[row][column] = matrix.type() == DType::Int4 ? code ^ 8 : code;
    }
  }
  return corner;
}

/// Quantizing scales and shifts a row, which leaves its squared correlation near 1. By chance that is about 1/15.
bool areAlike(const Corner& left, const Corner& right) {
  double total = 0;
  int count = 0;
  for (int64_t row = 0; row < kRows; ++row) {
    const auto covariance = [&](const Corner& a, const Corner& b) {
      double products = 0;
      double sumOfA = 0;
      double sumOfB = 0;
      for (int64_t i = 0; i < kColumns; ++i) {
        products += a[row][i] * b[row][i];
        sumOfA += a[row][i];
        sumOfB += b[row][i];
      }
      return products - sumOfA * sumOfB / kColumns;
    };
    const double variances = covariance(left, left) * covariance(right, right);
    // The row of a padding token is all zeros.
    if (variances <= 0) continue;
    total += covariance(left, right) * covariance(left, right) / variances;
    ++count;
  }
  return count > 1 && total > 0.7 * count;
}

const onnx::Initializer* findInitializer(const onnx::Model& model, const std::string& name) {
  const auto found = std::ranges::find(model.initializers, name, &onnx::Initializer::name);
  return found == model.initializers.end() ? nullptr : &*found;
}

}  // namespace

std::vector<Table> findTables(const onnx::Model& model) {
  std::unordered_map<std::string_view, const onnx::Initializer*> sources;
  for (const onnx::Initializer& initializer : model.initializers) sources[initializer.name] = &initializer;
  std::vector<Table> tables;
  for (const onnx::Node* node : allNodesOf(model)) {
    const auto found = sources.find(node->input(0));
    if (found == sources.end()) continue;
    const onnx::Initializer* source = found->second;
    if (node->is("Gather") || node->opType == "GatherBlockQuantized") tables.push_back({source, node});
    if (onlyRearranges(*node) || node->opType == "DequantizeLinear") sources[node->output()] = source;
  }
  return tables;
}

bool sharesTable(const LinearLayer& layer, std::span<const Table> tables) {
  return std::ranges::any_of(tables, [&](const Table& table) { return table.initializer->name == layer.weight; });
}

bool copiesTable(const onnx::Model& model, const LinearLayer& layer, std::span<const Table> tables) {
  const int64_t rows = layer.outputSize;
  const onnx::Node& node = layer.node();
  const bool isPacked = node.opType == "MatMulNBits";
  return std::ranges::any_of(tables, [&](const Table& table) {
    const Tensor& embedding = table.initializer->value;
    if (rows < kRows || embedding.shape().size() != 2 || embedding.shape()[0] != rows) return false;
    const onnx::Initializer* weight = findInitializer(model, layer.weight);
    if (weight == nullptr) return false;
    const int64_t tableBits = table.gather->is("Gather") ? 8 : table.gather->intAttribute("bits", 4);
    const std::optional<Corner> left = cornerOf(embedding, rows, tableBits, false);
    const std::optional<Corner> right = cornerOf(weight->value, rows, isPacked ? node.intAttribute("bits", 4) : 8,
                                                 !isPacked && !layer.isStoredByOutput);
    return left && right && areAlike(*left, *right);
  });
}

}  // namespace gradlet::surgery
