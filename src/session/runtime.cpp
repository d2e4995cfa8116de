#include "session/runtime.h"

namespace gradlet {

std::vector<onnx::ValueInfo> SessionOptions::withOverrides(std::vector<onnx::ValueInfo> inputs) const {
  for (onnx::ValueInfo& input : inputs) {
    if (!input.shape) continue;
    for (onnx::Dimension& dimension : *input.shape) {
      const auto found = dimensionOverrides.find(dimension.symbol);
      if (found != dimensionOverrides.end()) dimension.size = found->second;
    }
  }
  return inputs;
}

Runtime::Runtime(const SessionOptions& options) : compileOptions_(options.compiler), log_(options.log) {
  if (options.isProfiling) startProfiling();
}

void Runtime::run(const plan::Plan& plan, std::span<std::byte* const> slots, std::string_view name,
                  const onnx::Model* model) {
  executor_.run(plan, slots, profile_ ? profile_->countRun(plan, name, model) : std::span<double>());
}

std::string Runtime::endProfiling() {
  std::string json = profile_ ? profile_->toJson() : "[]";
  profile_.reset();
  return json;
}

}  // namespace gradlet
