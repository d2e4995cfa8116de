// The objects behind the ABI's opaque pointers.
#pragma once

#include "capi/boundary.h"
#include "format/model_file.h"
#include "gradlet/gradlet.h"
#include "ort/artifact_recipe.h"
#include "runtime/inference_session.h"
#include "training/training_session.h"

namespace gradlet::capi {

/// Borrowed elements, or those of `owner`. A tensor of strings has its contents in `strings`.
struct HostTensor {
  DType type = DType::Undefined;
  Shape shape;
  void* data = nullptr;
  Tensor owner;
  std::vector<std::string> strings;

  static HostTensor sharing(const Tensor& tensor) { return {tensor.type(), tensor.shape(), tensor.data(), tensor, {}}; }
  static HostTensor listing(std::vector<std::string> names) {
    return {.type = DType::String, .shape = {std::ssize(names)}, .strings = std::move(names)};
  }
  TensorView view() const { return {type, shape, data}; }
};

}  // namespace gradlet::capi

struct GradletTensor : gradlet::capi::HandleOf<GradletTensor> {
  static constexpr std::string_view kKind = "tensor";
  explicit GradletTensor(gradlet::capi::HostTensor contents) : tensor(std::move(contents)) {}
  gradlet::capi::HostTensor tensor;
};

struct GradletSessionOptions : gradlet::capi::HandleOf<GradletSessionOptions> {
  static constexpr std::string_view kKind = "session options object";
  explicit GradletSessionOptions(gradlet::SessionOptions contents) : options(std::move(contents)) {}
  gradlet::SessionOptions options;
  std::string profilePrefix = "gradlet_profile";
  gradlet::SideFiles sideFiles;
};

struct GradletRunOptions : gradlet::capi::HandleOf<GradletRunOptions> {
  static constexpr std::string_view kKind = "run options object";
  GradletRunOptions(bool terminate, gradlet::Log runLog) : terminates(terminate), log(std::move(runLog)) {}
  bool terminates;
  gradlet::Log log;
};

struct GradletOptions : gradlet::capi::HandleOf<GradletOptions> {
  static constexpr std::string_view kKind = "options object";
  explicit GradletOptions(gradlet::OptionTree contents) : tree(std::move(contents)) {}
  gradlet::OptionTree tree;
};

struct GradletModel : gradlet::capi::HandleOf<GradletModel> {
  static constexpr std::string_view kKind = "model";
  GradletModel() = default;

  /// These fail once the model has gone on to a later stage.
  gradlet::onnx::ModelReader& reader();
  /// Ends the reading. The contents are as the file has them until the first call of `forTraining`.
  const gradlet::onnx::Model& contents();
  const gradlet::onnx::Model& forTraining();
  void giveUpWeights();

 private:
  enum class Stage : uint8_t { Reading, Read, Separated, Taken };

  Stage stage_ = Stage::Reading;
  gradlet::onnx::ModelReader reader_;
  gradlet::onnx::Model model_;
};

struct GradletFiles : gradlet::capi::HandleOf<GradletFiles> {
  static constexpr std::string_view kKind = "set of files";
  explicit GradletFiles(std::vector<gradlet::store::OutputFile> contents) : files(std::move(contents)) {}
  std::vector<gradlet::store::OutputFile> files;
};

struct GradletInferenceSession : gradlet::capi::HandleOf<GradletInferenceSession> {
  static constexpr std::string_view kKind = "session for inference";
  GradletInferenceSession(const std::shared_ptr<const gradlet::onnx::Model>& model,
                          const gradlet::SessionOptions& options)
      : session(model, options) {}
  gradlet::InferenceSession session;
  std::string profilePrefix;
};

struct GradletTrainingSession : gradlet::capi::HandleOf<GradletTrainingSession> {
  static constexpr std::string_view kKind = "training session";
  GradletTrainingSession(gradlet::Recipe recipe, const gradlet::SessionOptions& options)
      : session(std::move(recipe), options) {}
  gradlet::TrainingSession session;
  std::vector<gradlet::TensorView> feeds;  // kept between steps, which then need not allocate
};

namespace gradlet::capi {

inline SessionOptions sessionOptionsOf(GradletSessionOptions* options) {
  return options == nullptr ? SessionOptions() : checked(options).options;
}

inline std::shared_ptr<onnx::Model> loadModel(const void* data, size_t length, std::string_view role,
                                              GradletSessionOptions* options) {
  return std::make_shared<onnx::Model>(
      onnx::readModel(fileOf(data, length), role, options == nullptr ? SideFiles() : checked(options).sideFiles));
}

inline std::vector<std::string> stringsOf(const char* const* names, size_t count) {
  std::vector<std::string> list;
  for (const char* name : arrayOf(names, count, "list of names")) list.emplace_back(textOf(name, "name"));
  return list;
}

/// Of either kind of session.
Runtime& runtimeOf(void* session);

void requireCpuLocation(int location);

/// Adds a view for each input of a training session's computation, the optional ones that were left out too.
void appendFeeds(const Computation& computation, std::span<GradletTensor* const> inputs,
                 std::vector<TensorView>& feeds);

/// Logs the start of `call`, if the options ask for that.
void logRun(GradletRunOptions* options, std::string_view call);

/// Fills the caller's array of output tensors. New tensors are taken back unless `commit` is reached.
class OutputSlots {
 public:
  /// `nameOf` names an output in errors.
  OutputSlots(Runtime& runtime, std::span<GradletTensor*> slots, Feeds feeds,
              FunctionRef<std::string_view(size_t)> nameOf);
  OutputSlots(const OutputSlots&) = delete;
  OutputSlots& operator=(const OutputSlots&) = delete;
  ~OutputSlots();

  /// An OutputAllocator.
  void* operator()(size_t index, DType type, const Shape& shape) const;
  void commit() { isCommitted_ = true; }

 private:
  Runtime& runtime_;
  bool isCommitted_ = false;
  std::span<GradletTensor*> slots_;
  Feeds feeds_;
  FunctionRef<std::string_view(size_t)> nameOf_;
  mutable std::vector<size_t> created_;
};

}  // namespace gradlet::capi
