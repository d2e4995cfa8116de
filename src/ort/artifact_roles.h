// Works out what the inputs and outputs of ONNX Runtime's artifacts are for, and refuses files that are in
// the wrong slot or were made for another model.
#pragma once

#include "format/checkpoint.h"
#include "format/model.h"

namespace gradlet {

constexpr std::string_view kResetFlag = "lazy_reset_grad";

struct GraphRoles {
  struct GradientBuffer {
    std::string input;
    std::string parameter;
  };

  std::vector<onnx::ValueInfo> feeds;
  std::vector<std::string> parameters;
  std::vector<GradientBuffer> gradientBuffers;
  std::vector<std::string> outputs;  // those meant for the user; the first is the loss
};

/// Also gives the parameters of a nominal checkpoint their shapes.
GraphRoles rolesInTrainingGraph(const onnx::Model& model, Checkpoint& checkpoint);
GraphRoles rolesInEvalGraph(const onnx::Model& model, const Checkpoint& checkpoint, const GraphRoles& training);
/// Returns how many moments the optimizer keeps for a parameter.
size_t checkOptimizerGraph(const onnx::Model& model);

/// The eval graph's outputs other than the loss, or else the values that enter the loss from the model.
std::vector<std::string> findPredictions(const onnx::Model& model, const GraphRoles& roles);

}  // namespace gradlet
