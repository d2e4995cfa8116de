// Finds, before anything runs, the parts of a model that the engine cannot lower.
#pragma once

#include "format/model.h"

namespace gradlet::lower {

struct Refusal {
  const onnx::Node* node;
  std::string reason;  // empty if the operator itself is unknown
};

/// Looks at the nodes that `targets` need, and at the graphs inside them.
std::vector<Refusal> findRefusals(const onnx::Model& model, std::span<const std::string> targets);
/// Why a graph input or output cannot cross the interface, or else nothing.
std::string findRefusal(const onnx::ValueInfo& value);

/// Fails unless there is no refusal. The one error lists them all.
void requireSupported(const onnx::Model& model, std::span<const std::string> targets, std::string_view role);
/// The same, and the model's inputs and `targets` must be tensors that a host can hold.
void requireRunnable(const onnx::Model& model, std::span<const std::string> targets);

}  // namespace gradlet::lower
