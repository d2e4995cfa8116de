// Describes a model without running it.
#pragma once

#include "format/model.h"

namespace gradlet {

/// JSON, in the form of ModelInspection in js/src/inspect.ts.
std::string inspectModel(onnx::Model model);
/// Its member `inputs` or `outputs`.
std::string describeValues(std::span<const onnx::ValueInfo> values, bool areInputs);

}  // namespace gradlet
