// Lowers an ONNX graph to primitives, at the shapes of the values that it is given.
#pragma once

#include <map>
#include <unordered_map>

#include "format/model.h"
#include "ir/builder.h"

namespace gradlet::lower {

enum class BatchNormMode : uint8_t { AsInGraph, Frozen, Update };

enum class Precision : uint8_t {
  AsDeclared,
  /// 16-bit floats and quantized activations are computed as float32, so that gradients pass through them.
  AtLeastFloat32,
  /// So is float64.
  Float32,
};

DType computedType(Precision precision, DType declared);

/// int64 scalars that change from run to run.
struct Randomness {
  ir::Value key;
  ir::Value runCount;
};

struct Settings {
  /// Turns dropout off and makes batch normalisation use its running statistics, whatever the graph says.
  bool isEvaluation = false;
  BatchNormMode batchNorm = BatchNormMode::AsInGraph;
  Precision precision = Precision::AsDeclared;
  Randomness random;
};

/// What a name stands for. Sequences and optional values exist only while lowering.
struct Content {
  enum class Kind : uint8_t { Tensor, Sequence, Nothing };

  static Content tensor(ir::Value value) { return {Kind::Tensor, {value}}; }
  static Content sequence(ir::Values values) { return {Kind::Sequence, std::move(values)}; }

  /// These fail if it is of another kind.
  ir::Value asTensor() const;
  const ir::Values& asSequence() const;

  Kind kind = Kind::Nothing;
  ir::Values items;
};

using Contents = std::vector<Content>;

class Lowering {
 public:
  Lowering(const onnx::Model& model, ir::Builder& builder, Settings settings);

  /// Gives a value to a graph input, or replaces an initializer. `name` must outlive this object.
  void define(std::string_view name, Content content);
  void define(std::string_view name, ir::Value value) { define(name, Content::tensor(value)); }

  /// Lowers the nodes that `targets` need, and returns the targets' values. Each `turn` draws other random numbers.
  ir::Values run(std::span<const std::string> targets, int64_t turn = 0);
  /// Lowers one node, whose inputs must have their values.
  void lowerNode(const onnx::Node& node);
  /// Lowers a graph inside a node, once more for each call.
  Contents call(const onnx::Graph& graph, const Contents& arguments);
  /// Fails now if that many more calls would pass the limit.
  void requireRoomForCalls(const onnx::Graph& graph, int64_t count) const;

  const Content& content(const std::string& name);
  ir::Value value(const std::string& name);
  /// The node that computes `name`, or null.
  const onnx::Node* producerOf(std::string_view name) const;

  const onnx::Model& model() const { return model_; }
  ir::Builder& builder() const { return builder_; }
  const Settings& settings() const { return settings_; }

  /// A key that no other draw of this run has. With a `seed`, it is the same in every session.
  ir::Value nextRandomKey(std::optional<double> seed = std::nullopt);

  /// Proposes a new value for a running statistic. Nothing is stored unless `storeStatistics` is called.
  void updateStatistic(ir::Value statistic, ir::Value updated) { statistics_[statistic.id()] = updated; }
  ir::Value latestStatistic(ir::Value statistic) const;
  /// Stores the proposed statistics whenever `loss` is finite. Returns the graph inputs that hold them.
  /// Those that the graph has as constants or is fed, which take the first `feedCount` slots, are left alone.
  ir::Values storeStatistics(ir::Value loss, size_t feedCount) const;

 private:
  const onnx::Model& model_;
  ir::Builder& builder_;
  Settings settings_;
  std::unordered_map<std::string_view, Content> values_;
  std::unordered_map<std::string_view, const Tensor*> initializers_;
  std::unordered_map<std::string_view, const onnx::Node*> producers_;
  std::map<ir::NodeId, ir::Value> statistics_;
  int64_t drawsOfNode_ = 0;
  int64_t innerNodeCount_ = 0;
  int64_t definedItemCount_ = 0;
};

}  // namespace gradlet::lower
