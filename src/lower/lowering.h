// Lowers an ONNX graph to primitives, at the shapes of the values that it is given.
#pragma once

#include <map>
#include <unordered_map>

#include "format/model.h"
#include "ir/builder.h"

namespace gradlet::lower {

enum class BatchNormMode : uint8_t { AsInGraph, Frozen, Update };

struct Settings {
  /// Turns dropout off and makes batch normalisation use its running statistics, whatever the graph says.
  bool isEvaluation = false;
  BatchNormMode batchNorm = BatchNormMode::AsInGraph;
  /// An int64 scalar that changes from step to step.
  ir::Value randomKey;
};

/// Fails unless every node that `targets` need can be lowered. The one error lists all that cannot.
void requireSupported(const onnx::Model& model, std::span<const std::string> targets, std::string_view role);

class Lowering {
 public:
  Lowering(const onnx::Model& model, ir::Builder& builder, Settings settings);

  /// Gives a value to a graph input, or replaces an initializer. `name` must outlive this object.
  void define(std::string_view name, ir::Value value) { defineSequence(name, {value}); }
  /// A sequence exists only while lowering, as a list of values.
  void defineSequence(std::string_view name, ir::Values values);

  /// Lowers the nodes that `targets` need, and returns the targets' values.
  ir::Values run(std::span<const std::string> targets);

  ir::Value value(const std::string& name);
  const ir::Values& sequence(const std::string& name);
  /// The node that computes `name`, or null.
  const onnx::Node* producerOf(std::string_view name) const;

  const onnx::Model& model() const { return model_; }
  ir::Builder& builder() const { return builder_; }
  const Settings& settings() const { return settings_; }

  /// Proposes a new value for a running statistic. Nothing is stored unless `storeStatistics` is called.
  void updateStatistic(ir::Value statistic, ir::Value updated) { statistics_[statistic.id()] = updated; }
  ir::Value latestStatistic(ir::Value statistic) const;
  /// Stores the proposed statistics whenever `loss` is finite. Returns the graph inputs that hold them.
  ir::Values storeStatistics(ir::Value loss) const;

 private:
  const onnx::Model& model_;
  ir::Builder& builder_;
  Settings settings_;
  std::unordered_map<std::string_view, ir::Values> values_;
  std::unordered_map<std::string_view, const Tensor*> initializers_;
  std::unordered_map<std::string_view, const onnx::Node*> producers_;
  std::map<ir::NodeId, ir::Value> statistics_;
};

}  // namespace gradlet::lower
