#include "session/profile.h"

#include "base/text.h"

namespace gradlet {
namespace {

struct KernelSummary {
  std::string description;
  int64_t flops = 0;
};

std::string describeProgram(const plan::MapProgram& program) {
  return program.instructions.empty() ? "" : text(" with ", program.instructions.size(), " fused");
}

KernelSummary summarize(const plan::Map& step) { return {text("map ", step.count, describeProgram(step.program))}; }

KernelSummary summarize(const plan::Reduce& step) {
  return {text("reduce ", Ints{step.outer, step.length, step.inner}, describeProgram(step.program))};
}

KernelSummary summarize(const plan::MatMul& step) {
  const Ints sizes{plan::lengthOf(step.left.batch), plan::lengthOf(step.left.lines), plan::lengthOf(step.left.depth),
                   plan::lengthOf(step.right.lines)};
  return {text("matmul ", sizes, describeProgram(step.epilogue)), 2 * sizes[0] * sizes[1] * sizes[2] * sizes[3]};
}

KernelSummary summarize(const plan::Gather& step) {
  return {text("gather ", Ints{step.outer, step.count, step.inner})};
}
KernelSummary summarize(const plan::Scatter& step) {
  return {text("scatter ", Ints{step.outer, step.count, step.inner})};
}
KernelSummary summarize(const plan::TopK& step) { return {text("top k ", Ints{step.rows, step.size, step.k})}; }
KernelSummary summarize(const plan::Winograd& step) {
  return {text(step.step == WinogradStep::Output ? "winograd tiles " : "winograd planes ",
               Ints{plan::lengthOf(step.tiles), step.channels})};
}
KernelSummary summarize(const plan::MaxPool& step) { return {text("max pool ", Ints{step.images, step.imageSize})}; }
KernelSummary summarize(const plan::MaxPoolGrad& step) { return {summarize(step.forward).description + " gradient"}; }
KernelSummary summarize(const plan::Check& step) { return {text("check ", step.count)}; }

std::string labelOf(const plan::Step& step, std::string_view computation, const onnx::Model* model) {
  const KernelSummary summary = std::visit([](const auto& kernel) { return summarize(kernel); }, step.kernel);
  const onnx::Node* node = model != nullptr && step.origin >= 0 ? &model->nodes[step.origin] : nullptr;
  return text("\"computation\":", jsonString(computation), ",\"node\":", jsonString(node != nullptr ? node->name : ""),
              ",\"operator\":", jsonString(node != nullptr ? node->opType : ""),
              ",\"kernel\":", jsonString(summary.description), ",\"flops\":", summary.flops);
}

}  // namespace

std::span<double> Profile::countRun(const plan::Plan& plan, std::string_view computation, const onnx::Model* model) {
  std::vector<std::string> labels;
  std::string key;
  for (const plan::Step& step : plan.steps) key += labels.emplace_back(labelOf(step, computation, model));
  PlanRecord& record = records_[key];
  record.seconds.resize(labels.size());
  record.labels = std::move(labels);
  ++record.calls;
  return record.seconds;
}

std::string Profile::toJson() const {
  std::string json;
  for (const auto& [key, record] : records_) {
    for (size_t i = 0; i < record.labels.size(); ++i) {
      json += text(json.empty() ? "{" : ",{", record.labels[i], ",\"calls\":", record.calls,
                   ",\"milliseconds\":", record.seconds[i] * 1000, "}");
    }
  }
  return text("[", json, "]");
}

}  // namespace gradlet
