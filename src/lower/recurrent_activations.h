// The activation functions that a recurrent layer names in its attributes.
#pragma once

#include "lower/operator.h"

namespace gradlet::lower {

struct RecurrentActivation {
  ir::Value (*function)(ir::Value x, double alpha, double beta);
  double alpha;
  double beta;

  ir::Value apply(ir::Value x) const { return function(x, alpha, beta); }
};

/// The `count` functions of one direction. By default an RNN has a tanh, and the others a sigmoid and then tanhs.
std::vector<RecurrentActivation> activationsOf(const NodeSettings& node, size_t direction, size_t count);
void checkActivations(const NodeSettings& node);

}  // namespace gradlet::lower
