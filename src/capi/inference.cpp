// The ABI's inference sessions and IO bindings.
#include <algorithm>
#include <cstdio>
#include <utility>

#include "capi/handles.h"

using namespace gradlet;
using namespace gradlet::capi;

struct GradletBinding : HandleOf<GradletBinding> {
  static constexpr std::string_view kKind = "binding";
  explicit GradletBinding(GradletInferenceSession* owner) : session(owner) {}

  struct Output {
    int64_t position;
    HostTensor tensor;  // of no type if the run is to make it
  };

  GradletInferenceSession* session;
  std::map<int64_t, HostTensor> inputs;
  std::vector<Output> outputs;
};

namespace {

int64_t positionIn(const std::vector<std::string>& names, const char* name, std::string_view kind) {
  const auto found = std::ranges::find(names, textOf(name, "name"));
  if (found == names.end()) {
    fail(ErrorCode::InvalidArgument, "The model has no ", kind, " '", name, "'. Its ", kind, "s are ",
         quotedList(names), ".");
  }
  return found - names.begin();
}

int64_t inputPosition(GradletInferenceSession* session, const char* name) {
  return positionIn(onnx::namesOf(checked(session).session.computation().inputs()), name, "input");
}

int64_t outputPosition(GradletInferenceSession* session, const char* name) {
  return positionIn(checked(session).session.computation().outputNames(), name, "output");
}

void run(InferenceSession& session, Feeds feeds, const Ints& wanted, std::span<GradletTensor*> outputs,
         GradletRunOptions* options) {
  beginRun(options, "a run");
  const Computation& computation = session.computation();
  for (size_t i = 0; i < feeds.size(); ++i) {
    require(feeds[i].type != DType::Undefined, "The input '", computation.inputs()[i].name, "' is missing.");
  }
  const auto nameOf = [&](size_t index) -> std::string_view { return computation.outputNames()[wanted[index]]; };
  OutputSlots slots(outputs, feeds, nameOf);
  session.run(feeds, wanted, slots);
  slots.commit();
}

/// Returns the file's name.
std::string saveProfile([[maybe_unused]] const std::string& prefix, [[maybe_unused]] const std::string& json) {
#ifdef __EMSCRIPTEN__
  return "";
#else
  std::string path = prefix + ".json";
  std::FILE* file = std::fopen(path.c_str(), "wb");
  const bool isWritten = file != nullptr && std::fwrite(json.data(), 1, json.size(), file) == json.size();
  if (file == nullptr || std::fclose(file) != 0 || !isWritten)
    fail(ErrorCode::Fail, "Cannot write the profile to '", path, "'.");
  return path;
#endif
}

}  // namespace

GradletInferenceSession* OrtCreateSession(const void* model, size_t length, GradletSessionOptions* options) {
  return guardedPointer([&] {
    auto session = std::make_unique<GradletInferenceSession>(loadModel(model, length, "model", options),
                                                             sessionOptionsOf(options));
    if (options != nullptr && options->options.isProfiling) session->profilePrefix = options->profilePrefix;
    return session.release();
  });
}

int OrtGetInputOutputCount(GradletInferenceSession* session, size_t* inputs, size_t* outputs) {
  return guarded([&] {
    const Computation& computation = checked(session).session.computation();
    required(inputs, "count") = computation.inputs().size();
    required(outputs, "count") = computation.outputNames().size();
  });
}

char* OrtGetInputName(GradletInferenceSession* session, size_t index) {
  return guardedPointer(
      [&] { return copyForCaller(itemAt(checked(session).session.computation().inputs(), index).name); });
}

char* OrtGetOutputName(GradletInferenceSession* session, size_t index) {
  return guardedPointer(
      [&] { return copyForCaller(itemAt(checked(session).session.computation().outputNames(), index)); });
}

int OrtRun(GradletInferenceSession* session, const char* const* input_names, GradletTensor* const* inputs,
           size_t input_count, const char* const* output_names, size_t output_count, GradletTensor** outputs,
           GradletRunOptions* options) {
  return guarded([&] {
    std::vector<TensorView> feeds(checked(session).session.computation().inputs().size());
    for (size_t i = 0; const char* name : arrayOf(input_names, input_count, "list of names")) {
      feeds[inputPosition(session, name)] = checked(arrayOf(inputs, input_count, "list of inputs")[i++]).tensor.view();
    }
    Ints wanted;
    for (const char* name : arrayOf(output_names, output_count, "list of names"))
      wanted.push_back(outputPosition(session, name));
    run(session->session, feeds, wanted, arrayOf(outputs, output_count, "list of outputs"), options);
  });
}

char* OrtEndProfiling(GradletInferenceSession* session) {
  return guardedPointer([&] {
    const std::string json = checked(session).session.runtime().endProfiling();
    const std::string prefix = std::exchange(session->profilePrefix, "");
    return copyForCaller(prefix.empty() ? "" : saveProfile(prefix, json));
  });
}

void OrtReleaseSession(GradletInferenceSession* session) { release(session); }

GradletBinding* OrtCreateBinding(GradletInferenceSession* session) {
  return guardedPointer([&] { return new GradletBinding(&checked(session)); });
}

int OrtBindInput(GradletBinding* binding, const char* name, GradletTensor* tensor) {
  return guarded([&] {
    const int64_t position = inputPosition(checked(binding).session, name);
    binding->inputs.insert_or_assign(position, checked(tensor).tensor);
  });
}

int OrtBindOutput(GradletBinding* binding, const char* name, GradletTensor* tensor_or_null, int location) {
  return guarded([&] {
    if (tensor_or_null == nullptr) requireCpuLocation(location);
    GradletBinding::Output output{outputPosition(checked(binding).session, name),
                                  tensor_or_null != nullptr ? checked(tensor_or_null).tensor : HostTensor()};
    const auto bound = std::ranges::find(binding->outputs, output.position, &GradletBinding::Output::position);
    (bound != binding->outputs.end() ? *bound : binding->outputs.emplace_back()) = std::move(output);
  });
}

void OrtClearBoundOutputs(GradletBinding* binding) {
  guarded([&] { checked(binding).outputs.clear(); });
}

int OrtRunWithBinding(GradletInferenceSession* session, GradletBinding* binding, size_t output_count,
                      GradletTensor** outputs, GradletRunOptions* options) {
  return guarded([&] {
    require(checked(binding).session == &checked(session), "The binding belongs to another session.");
    require(output_count == binding->outputs.size(), binding->outputs.size(), " outputs are bound, but ", output_count,
            " were asked for.");
    const std::span results = arrayOf(outputs, output_count, "list of outputs");
    std::vector<TensorView> feeds(session->session.computation().inputs().size());
    for (const auto& [position, tensor] : binding->inputs) feeds.at(position) = tensor.view();

    Ints wanted;
    std::vector<std::unique_ptr<GradletTensor>> given;
    std::vector<GradletTensor*> slots;
    for (const GradletBinding::Output& output : binding->outputs) {
      wanted.push_back(output.position);
      given.push_back(output.tensor.type == DType::Undefined ? nullptr
                                                             : std::make_unique<GradletTensor>(output.tensor));
      slots.push_back(given.back().get());
    }
    run(session->session, feeds, wanted, slots, options);
    for (size_t i = 0; i < slots.size(); ++i) results[i] = given[i] ? given[i].release() : slots[i];
  });
}

void OrtReleaseBinding(GradletBinding* binding) { release(binding); }
