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

/// Stands numbers in for the strings of one run.
class StringTable {
 public:
  HostTensor encode(const HostTensor& tensor) {
    if (tensor.type != DType::String) return tensor;
    const Tensor numbers(DType::String, tensor.shape);
    for (size_t i = 0; const std::string& string : tensor.strings) {
      const auto [entry, isNew] = numbers_.emplace(string, strings_.size());
      if (isNew) strings_.push_back(string);
      numbers.elements<int64_t>()[i++] = entry->second;
    }
    return HostTensor::sharing(numbers);
  }

  void decode(HostTensor& tensor) const {
    if (tensor.type != DType::String) return;
    tensor.strings.clear();
    for (const int64_t number : tensor.owner.elements<int64_t>()) tensor.strings.push_back(strings_.at(number));
  }

 private:
  // Padding is zeros, so 0 is the empty string.
  std::vector<std::string> strings_{""};
  std::map<std::string, int64_t> numbers_{{"", 0}};
};

using BoundInputs = std::map<int64_t, HostTensor>;

void run(InferenceSession& session, BoundInputs inputs, const Ints& wanted, std::span<GradletTensor*> outputs,
         GradletRunOptions* options) {
  logRun(options, "a run");
  if (options != nullptr && options->terminates)
    fail(ErrorCode::Fail, "The run was not started, because its option 'terminate' is set.");
  const Computation& computation = session.computation();
  StringTable strings;
  std::vector<TensorView> feeds;
  for (int64_t i = 0; i < std::ssize(computation.inputs()); ++i) {
    require(inputs.contains(i), "The input '", computation.inputs()[i].name, "' is missing.");
    inputs[i] = strings.encode(inputs[i]);
    feeds.push_back(inputs[i].view());
  }
  const auto nameOf = [&](size_t index) -> std::string_view { return computation.outputNames()[wanted[index]]; };
  OutputSlots slots(session.runtime(), outputs, feeds, nameOf);
  session.run(feeds, wanted, slots);
  session.runtime().then([strings = std::move(strings), results = std::vector(outputs.begin(), outputs.end())] {
    for (GradletTensor* result : results) strings.decode(result->tensor);
  });
  slots.commit();
}

GradletInferenceSession* createSession(const std::shared_ptr<const onnx::Model>& model,
                                       GradletSessionOptions* options) {
  auto session = std::make_unique<GradletInferenceSession>(model, sessionOptionsOf(options));
  if (options != nullptr && options->options.isProfiling) session->profilePrefix = options->profilePrefix;
  return session.release();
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
  return guardedPointer([&] { return createSession(loadModel(model, length, "model", options), options); });
}

GradletInferenceSession* GradletCreateInferenceSession(GradletModel* model, GradletSessionOptions* options) {
  return guardedPointer([&] {
    GradletInferenceSession* session = createSession(std::make_shared<onnx::Model>(checked(model).contents()), options);
    model->giveUpWeights();
    return session;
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
    BoundInputs feeds;
    for (size_t i = 0; const char* name : arrayOf(input_names, input_count, "list of names")) {
      feeds[inputPosition(session, name)] = checked(arrayOf(inputs, input_count, "list of inputs")[i++]).tensor;
    }
    Ints wanted;
    for (const char* name : arrayOf(output_names, output_count, "list of names"))
      wanted.push_back(outputPosition(session, name));
    run(checked(session).session, std::move(feeds), wanted, arrayOf(outputs, output_count, "list of outputs"), options);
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

    Ints wanted;
    std::vector<std::unique_ptr<GradletTensor>> given;
    std::vector<GradletTensor*> slots;
    for (const GradletBinding::Output& output : binding->outputs) {
      wanted.push_back(output.position);
      given.push_back(output.tensor.type == DType::Undefined ? nullptr
                                                             : std::make_unique<GradletTensor>(output.tensor));
      slots.push_back(given.back().get());
    }
    run(session->session, binding->inputs, wanted, slots, options);
    for (size_t i = 0; i < slots.size(); ++i) results[i] = given[i] ? given[i].release() : slots[i];
  });
}

void OrtReleaseBinding(GradletBinding* binding) { release(binding); }
