// Learns what files seldom declare, such as the shape of a value, by lowering the graph at made-up feeds.
#pragma once

#include "base/function_ref.h"
#include "lower/lowering.h"
#include "runtime/axes.h"
#include "runtime/scope.h"

namespace gradlet {

/// A model about to be lowered for evaluation, at feeds of zeros. Its weights are constants.
struct Trial {
  /// There is a shape for each of the model's inputs.
  Trial(const onnx::Model& model, std::vector<Shape> inputShapes);

  ir::Values run(std::span<const std::string> targets);

  std::vector<Shape> shapes;
  std::vector<Tensor> feeds;
  Runtime runtime;
  Scope scope;
  lower::Lowering lowering;
};

/// Guesses the sizes that the inputs leave open until `targets` can be lowered, and returns that trial.
/// `knownInputs` are shapes that some inputs have really had. Fails if no guess fits the model.
std::unique_ptr<Trial> findTrial(const onnx::Model& model, std::span<const std::string> targets,
                                 std::span<const std::optional<Shape>> knownInputs = {}, int64_t batchSize = 2);

struct Probed {
  DType type;
  Shape shape;
};

Probed probeValue(const onnx::Model& model, const std::string& name,
                  std::span<const std::optional<Shape>> knownInputs = {});

/// For when lowering `targets` has failed. If that is because a feed is longer than the model allows, this fails with
/// the input's name and the limit. `inputs` name the feeds.
void failIfTooLong(const onnx::Model& model, std::span<const std::string> targets,
                   std::span<const onnx::ValueInfo> inputs, const ir::Values& feeds);

}  // namespace gradlet
