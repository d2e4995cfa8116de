// Follows the batch, or the features, through a graph of primitives, to find the axis on which they end up.
#pragma once

#include "ir/builder.h"

namespace gradlet {

/// An axis that reshaping cannot hide: element i of a tensor, in row-major order, is at i / stride % size along it.
struct LogicalAxis {
  /// 0 if the tensor does not have the axis.
  int64_t size = 0;
  /// 0 if its positions have been mixed, as a sum along it mixes them.
  int64_t stride = 0;

  bool exists() const { return size > 0; }
  bool isMixed() const { return exists() && stride == 0; }
  /// Whether that axis of `shape` holds it, alone or merged with others.
  bool liesIn(const Shape& shape, int64_t axis) const;
  /// The first such axis, or -1.
  int64_t axisIn(const Shape& shape) const;
  bool operator==(const LogicalAxis&) const = default;
};

class AxisTracker {
 public:
  enum class Kind : uint8_t {
    /// Starts where `mark` says. It is mixed unless each row of a value comes from the same row of the inputs alone.
    Batch,
    /// Starts anew at each layer: the columns of a matmul or an embedding, or the channels of a convolution.
    Features,
    /// The same, and also at the axis of a softmax.
    Classes,
  };

  explicit AxisTracker(Kind kind) : kind_(kind) {}

  /// `input` must come after every value that has been asked for.
  void mark(ir::Value input, int64_t axis);
  LogicalAxis of(ir::Value value);

 private:
  LogicalAxis derive(const ir::Graph& graph, const ir::Node& node) const;

  Kind kind_;
  std::vector<LogicalAxis> byNode_;
};

}  // namespace gradlet
