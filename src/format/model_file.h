// Reads .onnx and .ort files, and writes .onnx files.
#pragma once

#include "format/model.h"
#include "format/side_files.h"

namespace gradlet::onnx {

/// Tells the format from the contents, and copies what it keeps. `role`, such as "training model", names the
/// file in errors.
Model readModel(Bytes file, std::string_view role = "model", const SideFiles& sideFiles = {});

/// Returns a vector of uint8.
Tensor writeModel(const Model& model);

// The two halves of readModel. They leave the nodes in the file's order.
Model parseOnnxModel(Bytes file, const SideFiles& sideFiles);
Model parseOrtModel(Bytes file);

}  // namespace gradlet::onnx
