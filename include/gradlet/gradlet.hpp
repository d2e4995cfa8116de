// gradlet for C++20: a thin layer over gradlet.h, whose comments and rules apply here too.
// Objects release their handles, and a call that fails throws gradlet::Error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "gradlet/gradlet.h"

// The inner name keeps these classes apart from the engine's own in a static link.
namespace gradlet::inline v1 {

class Error : public std::runtime_error {
 public:
  Error(int code, const std::string& message, const std::string& details = "{}")
      : std::runtime_error(message), code_(code), details_(details) {}
  /// Such as GRADLET_INVALID_ARGUMENT.
  int code() const noexcept { return code_; }
  /// JSON, as GradletGetLastErrorDetails describes.
  const char* details() const noexcept { return details_.what(); }

 private:
  int code_;
  std::runtime_error details_;  // unlike a string, it is copied without throwing
};

enum class Graph : int { Train = GRADLET_GRAPH_TRAIN, Eval = GRADLET_GRAPH_EVAL, Predict = GRADLET_GRAPH_PREDICT };

/// The GRADLET element type of T, or 0 if it has none.
template <class T>
constexpr int elementTypeOf() {
  constexpr bool kIsSigned = std::is_signed_v<T>;
  if (std::is_same_v<T, float>) return GRADLET_FLOAT32;
  if (std::is_same_v<T, double>) return GRADLET_FLOAT64;
  if (std::is_same_v<T, bool>) return GRADLET_BOOL;
  switch (std::is_integral_v<T> ? sizeof(T) : 0) {
    case 1: return kIsSigned ? GRADLET_INT8 : GRADLET_UINT8;
    case 2: return kIsSigned ? GRADLET_INT16 : GRADLET_UINT16;
    case 4: return kIsSigned ? GRADLET_INT32 : GRADLET_UINT32;
    case 8: return kIsSigned ? GRADLET_INT64 : GRADLET_UINT64;
    default: return 0;
  }
}

namespace detail {

[[noreturn]] inline void throwLastError() {
  int code = 0;
  const char* message = nullptr;
  OrtGetLastError(&code, &message);
  throw Error(code, message, GradletGetLastErrorDetails());
}

inline void check(int code) {
  if (code != GRADLET_OK) throwLastError();
}

template <class T>
T* check(T* result) {
  if (result == nullptr) throwLastError();
  return result;
}

template <auto Release>
struct Releaser {
  template <class T>
  void operator()(T* handle) const noexcept {
    Release(handle);
  }
};

template <class T>
using Block = std::unique_ptr<T, Releaser<OrtFree>>;

inline std::string takeText(char* text) { return Block<char>(check(text)).get(); }

inline std::vector<const char*> pointersTo(std::span<const std::string> strings) {
  std::vector<const char*> pointers;
  for (const std::string& string : strings) pointers.push_back(string.c_str());
  return pointers;
}

/// Can be moved, but not copied.
template <class T, auto Release>
class Owner {
 public:
  /// The handle, for the calls of gradlet.h that have no method. It stays this object's.
  T* get() const noexcept { return handle_.get(); }

 protected:
  explicit Owner(T* handle) : handle_(check(handle)) {}

 private:
  std::unique_ptr<T, Releaser<Release>> handle_;
};

}  // namespace detail

/// Sets how many threads all sessions share; 0 means one for each core. Until it is called, there is one.
inline void initialize(int threads = 0, int logLevel = GRADLET_LOG_WARNING) {
  detail::check(OrtInit(threads == 0 ? GradletGetCoreCount() : threads, logLevel));
}

/// Copies share their elements.
class Tensor {
 public:
  /// Borrows `elements`, such as a vector or a span, which must outlive the tensor.
  template <std::ranges::contiguous_range Range>
    requires(std::ranges::borrowed_range<Range> && elementTypeOf<std::ranges::range_value_t<Range>>() != 0)
  Tensor(Range&& elements, const std::vector<size_t>& shape)
      : Tensor(elementTypeOf<std::ranges::range_value_t<Range>>(), std::as_bytes(std::span(elements)), shape) {}

  /// The same for any type of number, such as GRADLET_FLOAT16.
  Tensor(int type, std::span<const std::byte> bytes, const std::vector<size_t>& shape)
      : Tensor(create(type, bytes, shape)) {
    // The C call lets a buffer be too long, which here is far more likely a wrong shape.
    if (bytes.size() == this->bytes().size()) return;
    throw Error(GRADLET_INVALID_ARGUMENT, "The tensor's shape takes " + std::to_string(this->bytes().size()) +
                                              " bytes, but " + std::to_string(bytes.size()) + " were given.");
  }

  /// Takes over a handle. Null, which a call gives when it fails, throws that call's error.
  explicit Tensor(GradletTensor* handle) : handle_(detail::check(handle), OrtReleaseTensor) {
    size_t* dims = nullptr;
    size_t rank = 0;
    detail::check(OrtGetTensorData(handle, &type_, &data_, &dims, &rank));
    const detail::Block<size_t> ownedDims(dims);
    const detail::Block<void> ownedStrings(type_ == GRADLET_STRING ? std::exchange(data_, nullptr) : nullptr);
    shape_.assign(dims, dims + rank);
    const auto* starts = static_cast<const char* const*>(ownedStrings.get());
    for (size_t i = 0, count = starts != nullptr ? size() : 0; i < count; ++i)
      strings_.push_back(i + 1 < count ? std::string(starts[i], starts[i + 1]) : std::string(starts[i]));
  }

  /// Copies `strings`.
  static Tensor ofStrings(std::span<const std::string> strings, const std::vector<size_t>& shape) {
    const std::vector<const char*> pointers = detail::pointersTo(strings);
    return Tensor(create(GRADLET_STRING, std::as_bytes(std::span(pointers)), shape));
  }

  GradletTensor* get() const noexcept { return handle_.get(); }
  /// Such as GRADLET_FLOAT32.
  int type() const noexcept { return type_; }
  const std::vector<size_t>& shape() const noexcept { return shape_; }
  size_t size() const noexcept {
    size_t count = 1;
    for (const size_t length : shape_) count *= length;
    return count;
  }

  /// Throws unless the elements are of type T. The span lasts as long as the tensor.
  template <class T>
  std::span<const T> data() const {
    if (elementTypeOf<T>() == type_) return {static_cast<const T*>(data_), size()};
    throw Error(GRADLET_INVALID_ARGUMENT, "The tensor has element type " + std::to_string(type_) + ", not " +
                                              std::to_string(elementTypeOf<T>()) + ".");
  }
  /// Empty for strings.
  std::span<const std::byte> bytes() const noexcept { return {static_cast<const std::byte*>(data_), size() * width()}; }
  /// Empty for numbers.
  const std::vector<std::string>& strings() const noexcept { return strings_; }

 private:
  static GradletTensor* create(int type, std::span<const std::byte> bytes, const std::vector<size_t>& shape) {
    // No call of this header writes to a tensor that it is given.
    return OrtCreateTensor(type, const_cast<std::byte*>(bytes.data()), bytes.size(), shape.data(), shape.size(),
                           GRADLET_LOCATION_CPU);
  }

  size_t width() const noexcept {
    if (type_ == GRADLET_STRING) return 0;
    if (type_ == GRADLET_FLOAT64 || type_ == GRADLET_INT64 || type_ == GRADLET_UINT64) return 8;
    if (type_ == GRADLET_FLOAT32 || type_ == GRADLET_INT32 || type_ == GRADLET_UINT32) return 4;
    const bool isShortFloat = type_ == GRADLET_FLOAT16 || type_ == GRADLET_BFLOAT16;
    return isShortFloat || type_ == GRADLET_INT16 || type_ == GRADLET_UINT16 ? 2 : 1;
  }

  std::shared_ptr<GradletTensor> handle_;
  int type_ = 0;
  void* data_ = nullptr;
  std::vector<size_t> shape_;
  std::vector<std::string> strings_;
};

/// Feeds, outputs or parameters, by name.
using Tensors = std::map<std::string, Tensor>;

namespace detail {

inline std::vector<const char*> namesOf(const Tensors& tensors) {
  std::vector<const char*> names;
  for (const auto& entry : tensors) names.push_back(entry.first.c_str());
  return names;
}

inline std::vector<GradletTensor*> handlesOf(const Tensors& tensors) {
  std::vector<GradletTensor*> handles;
  for (const auto& entry : tensors) handles.push_back(entry.second.get());
  return handles;
}

/// `call` fills an array with a new tensor for each of `names`.
template <class Call>
Tensors collectOutputs(std::span<const std::string> names, const Call& call) {
  std::vector<GradletTensor*> handles(names.size());
  std::vector<std::unique_ptr<GradletTensor, Releaser<OrtReleaseTensor>>> owned(names.size());
  check(call(handles.data()));
  for (size_t i = 0; i < names.size(); ++i) owned[i].reset(handles[i]);
  Tensors outputs;
  for (size_t i = 0; i < names.size(); ++i) outputs.emplace(names[i], Tensor(owned[i].release()));
  return outputs;
}

}  // namespace detail

/// A regular expression, where an option takes names.
struct Pattern {
  std::string source;
};

/// The options of fromModel in the JavaScript API, under dotted keys such as "optimizer.learningRate".
class Options : public detail::Owner<GradletOptions, GradletReleaseOptions> {
 public:
  Options() : Owner(GradletCreateOptions()) {}
  static Options fromJson(const std::string& json) { return Options(GradletParseOptions(json.c_str())); }

  Options& set(const std::string& key, double number) {
    detail::check(GradletSetNumberOption(get(), key.c_str(), number));
    return *this;
  }
  Options& set(const std::string& key, const std::string& text) {
    detail::check(GradletSetStringOption(get(), key.c_str(), text.c_str()));
    return *this;
  }
  /// A Model, for "loss.model".
  Options& set(const std::string& key, const detail::Owner<GradletModel, GradletReleaseModel>& model) {
    detail::check(GradletSetModelOption(get(), key.c_str(), model.get()));
    return *this;
  }
  Options& set(const std::string& key, const Pattern& pattern) { return set(key + ".pattern", pattern.source); }

  /// Makes `key` a list of these numbers, strings or patterns.
  template <class... Items>
  Options& setList(const std::string& key, const Items&... items) {
    [[maybe_unused]] size_t index = 0;
    (set(key + "." + std::to_string(index++), items), ...);
    return set(key + ".length", sizeof...(items));
  }

 private:
  explicit Options(GradletOptions* handle) : Owner(handle) {}
};

/// An .onnx or .ort file. A session takes its weights, so each needs a Model of its own.
class Model : public detail::Owner<GradletModel, GradletReleaseModel> {
 public:
  /// Side files are found beside it.
  explicit Model(const std::filesystem::path& path) : Owner(GradletLoadModelFile(path.string().c_str())) {}
  /// `sideFiles` go by the paths that the model has for them. All is copied.
  explicit Model(std::span<const std::byte> file,
                 const std::map<std::string, std::span<const std::byte>>& sideFiles = {})
      : Owner(GradletCreateModel()) {
    detail::check(GradletAppendToModel(get(), nullptr, file.data(), file.size()));
    for (const auto& [path, side] : sideFiles)
      detail::check(GradletAppendToModel(get(), path.c_str(), side.data(), side.size()));
  }

  /// JSON, as inspectModel gives in the JavaScript API.
  std::string inspect() const { return detail::takeText(GradletInspectModel(get())); }
};

class Checkpoint : public detail::Owner<GradletCheckpoint, OrtTrainingReleaseCheckpoint> {
 public:
  explicit Checkpoint(const std::filesystem::path& path) : Owner(GradletLoadCheckpointFile(path.string().c_str())) {}
  explicit Checkpoint(std::span<const std::byte> file) : Owner(OrtTrainingLoadCheckpoint(file.data(), file.size())) {}
  /// `allowedMismatches`, such as "base,optimizer", names what may differ from a session that takes it.
  Checkpoint(std::span<const std::byte> file, const std::string& allowedMismatches)
      : Owner(GradletCreateCheckpoint(allowedMismatches.c_str(), true)) {
    detail::check(GradletAppendToCheckpoint(get(), file.data(), file.size(), nullptr));
    detail::check(GradletEndCheckpoint(get(), nullptr, 0));
  }
  /// It holds the file open and not its values, which a session that takes it reads in pieces.
  static Checkpoint open(const std::filesystem::path& path, const std::string& allowedMismatches = "") {
    return Checkpoint(GradletOpenCheckpointFile(path.string().c_str(), allowedMismatches.c_str()));
  }

  /// JSON, as GradletInspectCheckpoint describes.
  std::string inspect() const { return detail::takeText(GradletInspectCheckpoint(get())); }

 private:
  explicit Checkpoint(GradletCheckpoint* handle) : Owner(handle) {}
};

/// Files that are made as they are read. Those of an export show the session's live weights.
class Files : public detail::Owner<GradletFiles, GradletReleaseFiles> {
 public:
  explicit Files(GradletFiles* handle) : Owner(handle) {}

  std::vector<std::string> names() const { return Tensor(GradletGetFileNames(get())).strings(); }
  uint64_t size(size_t index) const {
    uint64_t bytes = 0;
    detail::check(GradletGetFileSize(get(), index, &bytes));
    return bytes;
  }
  /// The next piece of a file, which is good until the next is read. It is empty at the end.
  std::span<const std::byte> read(size_t index) {
    const void* data = nullptr;
    size_t length = 0;
    detail::check(GradletReadFile(get(), index, &data, &length));
    return {static_cast<const std::byte*>(data), length};
  }
};

struct ExportOptions {
  /// With none, the model has the outputs of `predict`.
  std::vector<std::string> outputs = {};
  /// Otherwise there is external data only if the model would pass 2 GiB.
  bool keepsExternalData = true;
};

/// The files of ONNX Runtime's generate_artifacts.
struct Artifacts {
  Checkpoint checkpoint;
  Model trainModel;
  std::optional<Model> evalModel = std::nullopt;
  std::optional<Model> optimizerModel = std::nullopt;
};

struct SaveOptions {
  bool optimizerState = true;
  /// Leaves out the frozen parameters that are still as in the model.
  bool trainableOnly = false;
};

struct Score {
  double loss = 0;
  /// For a loss over classes: the labels that were predicted, out of those not ignored.
  double correct = 0;
  double counted = 0;
};

/// A text that is being generated. Its session must outlive it.
class Generation : public detail::Owner<GradletGeneration, GradletReleaseGeneration> {
 public:
  explicit Generation(GradletGeneration* handle) : Owner(handle) {}

  /// The next token's id, or nothing at the end.
  std::optional<int32_t> next() {
    int32_t token = GRADLET_TOKEN_NOT_YET;
    while (token == GRADLET_TOKEN_NOT_YET) detail::check(GradletGetNextToken(get(), &token));
    return token == GRADLET_TOKEN_END ? std::nullopt : std::optional(token);
  }
};

/// The methods mean what they do in the JavaScript API. Feeds that a graph does not take are ignored.
class TrainingSession : public detail::Owner<GradletTrainingSession, OrtTrainingReleaseSession> {
 public:
  /// From a plain model.
  TrainingSession(Model model, const Options& options, const Checkpoint* resumeFrom = nullptr,
                  GradletSessionOptions* sessionOptions = nullptr)
      : Owner(GradletMatchPatterns(model.get(), options.get()) != GRADLET_OK
                  ? nullptr
                  : GradletCreateTrainingSession(model.get(), options.get(),
                                                 resumeFrom != nullptr ? resumeFrom->get() : nullptr, sessionOptions)) {
  }

  explicit TrainingSession(Artifacts&& artifacts, GradletSessionOptions* sessionOptions = nullptr)
      : Owner(GradletCreateArtifactSession(artifacts.checkpoint.get(), artifacts.trainModel.get(),
                                           artifacts.evalModel ? artifacts.evalModel->get() : nullptr,
                                           artifacts.optimizerModel ? artifacts.optimizerModel->get() : nullptr,
                                           sessionOptions)) {}

  /// The required ones.
  std::vector<std::string> inputNames(Graph graph = Graph::Train) const { return names(graph, true); }
  std::vector<std::string> outputNames(Graph graph = Graph::Train) const { return names(graph, false); }
  /// JSON, with their types and sizes.
  std::string inspectInputs(Graph graph = Graph::Train) const {
    return detail::takeText(GradletInspectInputs(get(), static_cast<int>(graph)));
  }
  /// JSON, as in the JavaScript API. From the shapes of the model's own inputs follow those of labels and targets.
  std::string describeFeeds(const std::map<std::string, std::vector<size_t>>& shapes = {},
                            Graph graph = Graph::Train) const {
    return detail::takeText(GradletDescribeFeeds(get(), static_cast<int>(graph), optionsOf(shapes).get()));
  }
  /// JSON, as in the JavaScript API: the bytes of a train step at these shapes.
  std::string estimateMemory(const std::map<std::string, std::vector<size_t>>& shapes) const {
    return detail::takeText(GradletEstimateMemory(get(), optionsOf(shapes).get()));
  }

  /// The next three in one call.
  Tensors step(const Tensors& feeds) { return run(GradletStep, Graph::Train, feeds); }
  Tensors runTrainStep(const Tensors& feeds) { return run(OrtTrainingRunTrainStep, Graph::Train, feeds); }
  void runOptimizerStep() { detail::check(OrtTrainingOptimizerStep(get(), nullptr)); }
  void lazyResetGrad() { detail::check(OrtTrainingLazyResetGrad(get())); }
  Tensors runEvalStep(const Tensors& feeds) { return run(OrtTrainingEvalStep, Graph::Eval, feeds); }
  Tensors predict(const Tensors& feeds) { return run(GradletPredict, Graph::Predict, feeds); }
  Generation generate(std::span<const int32_t> ids, const Options& options = Options()) {
    return Generation(GradletCreateGeneration(get(), ids.data(), ids.size(), options.get()));
  }

  /// One optimizer step as if on one batch that joins them all. Returns its loss.
  double stepOnBatches(std::span<const Tensors> batches) {
    const std::vector<GradletTensor*> inputs = arrange(Graph::Train, batches);
    const size_t each = batches.empty() ? 0 : inputs.size() / batches.size();
    double loss = 0;
    detail::check(GradletStepOnBatches(get(), inputs.data(), each, batches.size(), &loss));
    return loss;
  }
  Score score(const Tensors& feeds) {
    const std::vector<GradletTensor*> inputs = arrange(Graph::Eval, {&feeds, 1});
    Score result;
    detail::check(GradletScore(get(), inputs.data(), inputs.size(), &result.loss, &result.correct, &result.counted));
    return result;
  }
  /// 0 if the model takes batches of any size.
  size_t fixedBatchSize() const { return ask<size_t>(GradletGetFixedBatchSize); }
  /// For `shuffledOrder`. It follows from the seed and the steps so far.
  uint32_t shuffleKey() const { return ask<uint32_t>(GradletGetShuffleKey); }

  /// JSON, as in the JavaScript API.
  std::string listParameters() const { return detail::takeText(GradletListParameters(get())); }
  /// These tensors show the session's live memory, so later steps change them.
  Tensors getParameters() const { return getAll(GradletGetParameter, false); }
  Tensors getGradients() const { return getAll(GradletGetGradient, true); }
  void setParameters(const Tensors& values) { setAll(GradletSetParameters, values); }
  void setGradients(const Tensors& values) { setAll(GradletSetGradients, values); }

  double getLearningRate() const { return ask<double>(GradletGetLearningRate); }
  void setLearningRate(double rate) { detail::check(GradletSetLearningRate(get(), rate)); }
  /// Reads the keys under "schedule". Without any, the rate stays constant.
  void setSchedule(const Options& options) { detail::check(GradletSetSchedule(get(), options.get())); }
  void setProximalTerm(double strength) { detail::check(GradletSetProximalTerm(get(), strength)); }
  void setSeed(int64_t seed) { detail::check(GradletSetSeed(get(), seed)); }

  /// A property is one int64, float32 or string.
  void setProperty(const std::string& name, const Tensor& value) {
    detail::check(GradletSetProperty(get(), name.c_str(), value.get()));
  }
  std::optional<Tensor> getProperty(const std::string& name) const {
    GradletTensor* value = nullptr;
    detail::check(GradletGetProperty(get(), name.c_str(), &value));
    return value != nullptr ? std::optional(Tensor(value)) : std::nullopt;
  }

  /// The file is the result's `bytes()`.
  Tensor saveCheckpoint(SaveOptions options = {}) const {
    return Tensor(GradletSaveCheckpoint(get(), options.optimizerState, options.trainableOnly));
  }
  /// One file of any size, to be read before the session next changes. `progress` is a cursor's position.
  Files checkpointFile(SaveOptions options = {}, const std::string& progress = "") const {
    return Files(GradletSaveCheckpointFile(get(), options.optimizerState, options.trainableOnly, progress.c_str()));
  }
  void loadCheckpoint(const Checkpoint& checkpoint) { detail::check(GradletLoadCheckpoint(get(), checkpoint.get())); }
  /// The file is the result's `bytes()`. With no names, the model has the outputs of `predict`.
  Tensor exportModel(const std::vector<std::string>& outputs = {}) const {
    return Tensor(GradletExportModel(get(), detail::pointersTo(outputs).data(), outputs.size()));
  }
  /// The same model, of any size: the file `name`, and then any external data.
  Files exportFiles(const std::string& name = "model.onnx", const ExportOptions& options = {}) const {
    return Files(GradletExportFiles(get(), name.c_str(), options.keepsExternalData,
                                    detail::pointersTo(options.outputs).data(), options.outputs.size()));
  }
  /// PEFT's adapter_config.json and adapter_model.safetensors.
  Files exportAdapter() const { return Files(GradletExportAdapter(get())); }
  /// Takes the contents of those two files.
  void loadAdapter(std::span<const std::byte> config, std::span<const std::byte> weights) {
    detail::check(GradletLoadAdapter(get(), config.data(), config.size(), weights.data(), weights.size()));
  }

  void startProfiling() { detail::check(GradletStartProfiling(get())); }
  /// JSON, as in the JavaScript API.
  std::string endProfiling() { return detail::takeText(GradletEndProfiling(get())); }

 private:
  friend class Cursor;

  static Options optionsOf(const std::map<std::string, std::vector<size_t>>& shapes) {
    Options options;
    size_t count = 0;
    for (const auto& [name, shape] : shapes) {
      const std::string key = "inputs." + std::to_string(count++);
      options.set(key + ".name", name).set(key + ".dims.length", static_cast<double>(shape.size()));
      for (size_t i = 0; i < shape.size(); ++i)
        options.set(key + ".dims." + std::to_string(i), static_cast<double>(shape[i]));
    }
    options.set("inputs.length", static_cast<double>(count));
    return options;
  }

  template <class Result>
  Result ask(int (*call)(GradletTrainingSession*, Result*)) const {
    Result result{};
    detail::check(call(get(), &result));
    return result;
  }

  std::vector<std::string> names(Graph graph, bool ofInputs) const {
    size_t inputs = 0;
    size_t outputs = 0;
    detail::check(OrtTrainingGetModelInputOutputCount(get(), &inputs, &outputs, static_cast<int>(graph)));
    std::vector<std::string> list;
    for (size_t i = 0; i < (ofInputs ? inputs : outputs); ++i)
      list.push_back(detail::takeText(OrtTrainingGetModelInputOutputName(get(), i, ofInputs, static_cast<int>(graph))));
    return list;
  }

  /// In the graph's order, one batch after another.
  std::vector<GradletTensor*> arrange(Graph graph, std::span<const Tensors> batches) const {
    const std::vector<std::string> required = inputNames(graph);
    const Tensor optional(GradletGetOptionalInputNames(get(), static_cast<int>(graph)));
    std::vector<GradletTensor*> inputs;
    for (const Tensors& feeds : batches) {
      for (size_t i = 0; i < required.size(); ++i) {
        const std::string& name = required[i];
        bool isFine = feeds.contains(name);
        if (!isFine) detail::check(GradletMayLeaveOutInput(get(), i, static_cast<int>(graph), &isFine));
        if (!isFine) throw Error(GRADLET_INVALID_ARGUMENT, "The input '" + name + "' is missing.");
        inputs.push_back(feeds.contains(name) ? feeds.at(name).get() : nullptr);
      }
      for (const std::string& name : optional.strings())
        inputs.push_back(feeds.contains(name) ? feeds.at(name).get() : nullptr);
    }
    return inputs;
  }

  Tensors run(decltype(&GradletStep) call, Graph graph, const Tensors& feeds) {
    const std::vector<GradletTensor*> inputs = arrange(graph, {&feeds, 1});
    const std::vector<std::string> wanted = outputNames(graph);
    return detail::collectOutputs(wanted, [&](GradletTensor** outputs) {
      return call(get(), inputs.data(), inputs.size(), outputs, wanted.size(), nullptr);
    });
  }

  Tensors getAll(decltype(&GradletGetParameter) call, bool trainableOnly) const {
    Tensors values;
    for (size_t i = 0, count = ask<size_t>(GradletGetParameterCount); i < count; ++i) {
      bool isTrainable = false;
      const std::string name = detail::takeText(GradletGetParameterName(get(), i, &isTrainable));
      if (isTrainable || !trainableOnly) values.emplace(name, Tensor(call(get(), name.c_str())));
    }
    return values;
  }

  void setAll(decltype(&GradletSetParameters) call, const Tensors& values) {
    detail::check(call(get(), detail::namesOf(values).data(), detail::handlesOf(values).data(), values.size()));
  }
};

/// The numbers below `count`. A key gives the same order here as in JavaScript's `fit`.
inline std::vector<uint32_t> shuffledOrder(uint32_t key, size_t count) {
  std::vector<uint32_t> order(count);
  detail::check(GradletShuffle(key, order.data(), count));
  return order;
}

class InferenceSession : public detail::Owner<GradletInferenceSession, OrtReleaseSession> {
 public:
  explicit InferenceSession(Model model, GradletSessionOptions* sessionOptions = nullptr)
      : Owner(GradletCreateInferenceSession(model.get(), sessionOptions)) {
    size_t inputs = 0;
    size_t outputs = 0;
    detail::check(OrtGetInputOutputCount(get(), &inputs, &outputs));
    for (size_t i = 0; i < inputs; ++i) inputNames_.push_back(detail::takeText(OrtGetInputName(get(), i)));
    for (size_t i = 0; i < outputs; ++i) outputNames_.push_back(detail::takeText(OrtGetOutputName(get(), i)));
  }

  const std::vector<std::string>& inputNames() const noexcept { return inputNames_; }
  const std::vector<std::string>& outputNames() const noexcept { return outputNames_; }

  /// With no names, it gives every output.
  Tensors run(const Tensors& feeds, const std::vector<std::string>& outputs = {}) {
    const std::vector<std::string>& wanted = outputs.empty() ? outputNames_ : outputs;
    return detail::collectOutputs(wanted, [&](GradletTensor** results) {
      return OrtRun(get(), detail::namesOf(feeds).data(), detail::handlesOf(feeds).data(), feeds.size(),
                    detail::pointersTo(wanted).data(), wanted.size(), results, nullptr);
    });
  }

 private:
  std::vector<std::string> inputNames_;
  std::vector<std::string> outputNames_;
};

}  // namespace gradlet::inline v1
