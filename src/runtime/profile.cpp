#include "runtime/profile.h"

#include <algorithm>

#include "base/text.h"

namespace gradlet {
namespace {

struct KernelSummary {
  std::string description;
  int64_t bytes = 0;
  int64_t flops = 0;
};

/// What a result takes of the arena. Weights, gradients and outputs lie elsewhere.
int64_t arenaBytes(plan::Location location, int64_t count, DType type = DType::Float32) {
  return location.buffer == plan::kArena ? count * static_cast<int64_t>(sizeOf(type)) : 0;
}

int64_t arenaBytes(const plan::MapProgram& program) {
  int64_t bytes = 0;
  for (const plan::Output& output : program.outputs) {
    const plan::View& view = output.view;
    const bool isInPlace = std::ranges::count(program.inputs, view.start, &plan::View::start) > 0;
    if (!isInPlace) bytes += arenaBytes(view.start, plan::lengthOf(view.walk), view.type);
  }
  return bytes;
}

std::string describeProgram(const plan::MapProgram& program) {
  return program.instructions.empty() ? "" : text(" with ", program.instructions.size(), " fused");
}

std::string describeSource(const std::optional<plan::Encoded>& encoded) {
  return encoded ? text(" of ", encoded->encoding.codeType) : "";
}

KernelSummary summarize(const plan::Map& step) {
  return {text("map ", step.count, describeProgram(step.program)), arenaBytes(step.program)};
}

KernelSummary summarize(const plan::Reduce& step) {
  return {text("reduce ", Ints{step.outer, step.length, step.inner}, describeProgram(step.program)),
          arenaBytes(step.program) + arenaBytes(step.output, step.outer * step.inner, step.type)};
}

KernelSummary summarize(const plan::MatMul& step) {
  const Ints sizes{plan::lengthOf(step.left.batch), plan::lengthOf(step.left.lines), plan::lengthOf(step.left.depth),
                   plan::lengthOf(step.right.lines)};
  const int64_t count = sizes[0] * sizes[1] * sizes[3];
  return {text("matmul ", sizes, describeSource(step.left.encoded), describeSource(step.right.encoded),
               describeProgram(step.epilogue)),
          step.epilogue.outputs.empty() ? arenaBytes(step.output, count) : arenaBytes(step.epilogue),
          2 * count * sizes[2]};
}

KernelSummary summarize(const plan::Attention& step) {
  const Ints sizes{plan::lengthOf(step.queries.batch), plan::lengthOf(step.queries.lines),
                   plan::lengthOf(step.keys.lines), plan::lengthOf(step.keys.depth)};
  // Each role does one product more than the one before.
  const int64_t products = 2 + static_cast<int64_t>(step.role);
  const int64_t results = step.role == AttentionRole::KeyAndValueGradients ? 2 * sizes[2] : sizes[1];
  return {text("attention ", sizes, step.role == AttentionRole::Output ? "" : " gradient"),
          arenaBytes(step.output, sizes[0] * results * sizes[3]),
          2 * products * sizes[0] * sizes[1] * sizes[2] * sizes[3]};
}

KernelSummary summarize(const plan::Gather& step) {
  return {text("gather ", Ints{step.outer, step.count, step.inner}, describeSource(step.encoded)),
          arenaBytes(step.rows, step.outer * step.count * step.inner, step.type)};
}

KernelSummary summarize(const plan::Scatter& step) {
  return {text("scatter ", Ints{step.outer, step.count, step.inner}),
          arenaBytes(step.table, step.outer * step.size * step.inner, step.type)};
}

KernelSummary summarize(const plan::TopK& step) {
  return {text("top k ", Ints{step.rows, step.size, step.k}),
          arenaBytes(step.positions, step.rows * step.k, DType::Int64)};
}

KernelSummary summarize(const plan::Winograd& step) {
  const Ints sizes{plan::lengthOf(step.tiles), step.channels};
  if (step.step == WinogradStep::Output)
    return {text("winograd tiles ", sizes), arenaBytes(step.image, 4 * sizes[0] * sizes[1])};
  return {text("winograd planes ", sizes), arenaBytes(step.planes, 16 * sizes[0] * sizes[1])};
}

KernelSummary summarize(const plan::MaxPool& step) {
  return {text("max pool ", Ints{step.images, step.imageSize}),
          arenaBytes(step.output, step.images * plan::lengthOf(step.positions) * step.channels)};
}

KernelSummary summarize(const plan::MaxPoolGrad& step) {
  return {summarize(step.forward).description + " gradient",
          arenaBytes(step.inputGradient, step.forward.images * step.forward.imageSize)};
}

KernelSummary summarize(const plan::Decode& step) {
  return {text("decode ", step.count, describeSource(step.source)), arenaBytes(step.output, step.count)};
}

KernelSummary summarize(const plan::Check& step) { return {text("check ", step.count)}; }

Json labelOf(const plan::Step& step, uint64_t arenaSize, std::string_view computation, const onnx::Model* model) {
  const KernelSummary summary = std::visit([](const auto& kernel) { return summarize(kernel); }, step.kernel);
  const onnx::Node* node = model != nullptr && step.origin >= 0 ? &model->nodes[step.origin] : nullptr;
  return Json::object({{"computation", computation},
                       {"node", node != nullptr ? node->label() : ""},
                       {"operator", node != nullptr ? node->opType : ""},
                       {"kernel", summary.description},
                       {"flops", summary.flops},
                       {"bytes", summary.bytes},
                       {"workingBytes", arenaSize}});
}

}  // namespace

std::span<double> Profile::countRun(const plan::Plan& plan, std::string_view computation, const onnx::Model* model) {
  std::vector<Json> labels;
  std::string key;
  for (const plan::Step& step : plan.steps)
    key += labels.emplace_back(labelOf(step, plan.arenaSize, computation, model)).text();
  PlanRecord& record = records_[key];
  record.seconds.resize(labels.size());
  record.labels = std::move(labels);
  ++record.calls;
  return record.seconds;
}

std::string Profile::toJson() const {
  Json entries = Json::array();
  for (const auto& [key, record] : records_) {
    for (size_t i = 0; i < record.labels.size(); ++i)
      entries.add(Json(record.labels[i]).add("calls", record.calls).add("milliseconds", record.seconds[i] * 1000));
  }
  return entries.text();
}

}  // namespace gradlet
