// The ABI's description of what a training session is fed.
#include "capi/handles.h"
#include "model/inspection.h"
#include "training/memory_estimate.h"

using namespace gradlet;
using namespace gradlet::capi;

namespace {

/// By input.
std::vector<std::optional<Shape>> knownShapesIn(GradletOptions* options, const Computation& computation) {
  std::vector<std::optional<Shape>> shapes(computation.inputs().size());
  if (options == nullptr) return shapes;
  const std::vector<std::string> names = onnx::namesOf(computation.inputs());
  for (const Option& input : Option(checked(options).tree)["inputs"].items()) {
    Shape& shape = shapes[input["name"].choice(names)].emplace();
    for (const Option& size : input["dims"].items()) shape.push_back(size.integer(0, 0, INT32_MAX));
  }
  return shapes;
}

}  // namespace

char* GradletDescribeFeeds(GradletTrainingSession* session, int graph, GradletOptions* options) {
  return guardedPointer([&] {
    require(graph >= GRADLET_GRAPH_TRAIN && graph <= GRADLET_GRAPH_PREDICT, "There is no graph ", graph, ".");
    const auto which = static_cast<TrainingSession::Graph>(graph);
    const TrainingSession& described = checked(session).session;
    const Computation& computation = described.computation(which);
    const std::vector<onnx::ValueInfo> forms = described.describeFeeds(which, knownShapesIn(options, computation));
    Json list = Json::array();
    for (size_t i = 0, count = 0; i < forms.size();) {
      const std::string& name = forms[i].name;
      const bool isOfLoss = computation.inputs()[count++].type == DType::Undefined && forms[i].type != DType::Undefined;
      Json feed = describeValue(forms[i++]);
      if (isOfLoss) feed.add("addedByLoss", true);
      if (computation.mayLeaveOut(count - 1)) feed.add("optional", true);
      Json others = Json::array();
      const size_t firstOther = i;
      for (; i < forms.size() && forms[i].name == name; ++i) others.add(describeValue(forms[i]));
      list.add(i > firstOther ? feed.add("alternatives", others) : feed);
    }
    for (const onnx::ValueInfo& input : std::span(computation.inputs()).subspan(computation.requiredInputCount()))
      list.add(describeValue(input).add("optional", true));
    return copyForCaller(list.text());
  });
}

int GradletMayLeaveOutInput(GradletTrainingSession* session, size_t index, int graph, bool* may) {
  return guarded([&] {
    require(graph >= GRADLET_GRAPH_TRAIN && graph <= GRADLET_GRAPH_PREDICT, "There is no graph ", graph, ".");
    const Computation& computation = checked(session).session.computation(static_cast<TrainingSession::Graph>(graph));
    itemAt(computation.inputs(), index);
    required(may, "flag") = computation.mayLeaveOut(index);
  });
}

char* GradletEstimateMemory(GradletTrainingSession* session, GradletOptions* options) {
  return guardedPointer([&] {
    TrainingSession& measured = checked(session).session;
    const Computation& train = measured.computation(TrainingSession::Graph::Train);
    return copyForCaller(estimateMemory(measured, knownShapesIn(options, train)).text());
  });
}
