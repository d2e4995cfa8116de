// Reads .onnx files.
#pragma once

#include "format/model.h"

namespace gradlet::onnx {

/// Copies what it keeps. `role`, such as "training model", names the file in errors.
Model readModel(Bytes file, std::string_view role = "model");

}  // namespace gradlet::onnx
