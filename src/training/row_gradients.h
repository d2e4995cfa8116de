// The gradient of a large table as the few rows that a batch has looked up, so that a step need not touch the others.
#pragma once

#include <map>

#include "format/node_order.h"
#include "runtime/computation.h"

namespace gradlet {

class RowGradients {
 public:
  /// Each row stands once. The spare places come last, and hold zeros for row 0.
  struct Rows {
    Tensor indices;  // int64 [capacity]
    Tensor values;   // [1, capacity, width]
  };

  /// Has the plan keep `gradient` as rows. It returns false if that is not a few looked-up rows alone.
  bool store(Scope& scope, ir::Value gradient);
  /// After a train step, whose plan may or may not have stored rows.
  void noteRun(const Computation& train);
  /// From now on the gradient is in its ordinary buffer.
  void forget() { capacity_ = 0; }

  /// 0 unless the latest gradient is kept as rows.
  int64_t capacity() const { return capacity_; }
  const Rows& latest() const { return byCapacity_.at(capacity_); }
  /// The latest gradient with all of the table's rows.
  ir::Value whole(Scope& scope, const Shape& shape) const;

 private:
  /// Batches of about the same size share their memory, and the optimizer's plan.
  std::map<int64_t, Rows> byCapacity_;
  int64_t capacity_ = 0;
};

/// The values that the model uses only by looking up rows of them.
onnx::NameSet lookupTablesOf(const onnx::Model& model);

}  // namespace gradlet
