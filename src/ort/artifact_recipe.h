// Runs the graphs that ONNX Runtime's generate_artifacts writes. They arrive already differentiated, and the
// role of each input and output follows from its name.
#pragma once

#include "training/recipe.h"

namespace gradlet {

struct Artifacts {
  std::shared_ptr<Checkpoint> checkpoint;  // the session trains it in place
  std::shared_ptr<const onnx::Model> train;
  std::shared_ptr<const onnx::Model> evaluate;
  std::shared_ptr<const onnx::Model> optimize;
};

Recipe recipeFromArtifacts(const Artifacts& artifacts, const SessionOptions& sessionOptions);

}  // namespace gradlet
