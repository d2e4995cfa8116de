// Describes a model without running it.
#pragma once

#include "base/json.h"
#include "format/model.h"

namespace gradlet {

/// JSON, in the form of ModelInspection in js/src/types/inspection.ts.
std::string inspectModel(onnx::Model model);
/// One input or output.
Json describeValue(const onnx::ValueInfo& value);
/// Its member `inputs` or `outputs`.
Json describeValues(std::span<const onnx::ValueInfo> values, bool areInputs);

}  // namespace gradlet
