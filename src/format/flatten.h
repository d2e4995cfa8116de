// Brings a model into the form that model.h promises.
#pragma once

#include <unordered_set>

#include "format/model.h"

namespace gradlet::onnx {

/// How deeply graphs and function calls may nest.
constexpr int kDeepestNesting = 64;

struct Function {
  /// The operator that it defines, its formal inputs and outputs, and the defaults of its attributes.
  Node signature;
  std::vector<Node> nodes;
  std::vector<OpsetImport> opsets;
};

/// Puts each function's nodes in the place of its calls, renames the values of inner graphs where they clash,
/// and moves their initializers to the main graph.
void flatten(Model& model, std::span<const Function> functions);

/// Hands out names that no value has yet.
class NameSource {
 public:
  NameSource() = default;
  /// Starts from the names of all values of `graph`, and of the graphs inside it.
  explicit NameSource(const Graph& graph);

  /// `wanted`, with a number after it if need be.
  std::string take(const std::string& wanted);

 private:
  std::unordered_set<std::string> taken_;
  int64_t clashes_ = 0;
};

}  // namespace gradlet::onnx
