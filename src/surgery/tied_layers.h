// Tells whether a linear layer is tied to an embedding, as a language model's last layer often is.
#pragma once

#include "surgery/linear_layers.h"

namespace gradlet::surgery {

/// An initializer that a Gather takes rows from.
struct Table {
  const onnx::Initializer* initializer;
  const onnx::Node* gather;
};

/// It sees through the nodes that only transpose, reshape or dequantize a table.
std::vector<Table> findTables(const onnx::Model& model);

bool sharesTable(const LinearLayer& layer, std::span<const Table> tables);
/// Some exporters store a tied weight a second time, transposed or quantized. This compares a corner of the two.
bool copiesTable(const onnx::Model& model, const LinearLayer& layer, std::span<const Table> tables);

}  // namespace gradlet::surgery
