#include <unordered_map>

#include "base/error.h"
#include "checkpoint_generated.h"
#include "format/checkpoint.h"
#include "format/file_kind.h"
#include "format/flat_file.h"

namespace gradlet {
namespace {

constexpr int kNewestVersion = 2;

class Reader {
 public:
  Reader(Bytes file, std::optional<Bytes> sideFile)
      : file_(
            file, [](flatbuffers::Verifier& verifier) { return stored::VerifyCheckpointBuffer(verifier); },
            sideFile.value_or(Bytes())),
        hasSideFile_(sideFile.has_value()) {}

  Checkpoint read() {
    const stored::Checkpoint& root = *stored::GetCheckpoint(file_.data());
    require(root.version() >= 1 && root.version() <= kNewestVersion, "it has format version ", root.version(),
            ", and versions 1 to ", kNewestVersion, " are supported");
    require(root.weights() != nullptr, "it holds no parameters");
    if (root.weights()->has_side_file() && !hasSideFile_) {
      fail(ErrorCode::NoSuchFile,
           "its parameters are in a side file (the checkpoint's name plus '.data'), which was not given");
    }
    checkpoint_.isNominal = root.weights()->is_nominal();
    forEach(root.weights()->trainable(), [&](const stored::Array& array) { addParameter(array, true); });
    forEach(root.weights()->frozen(), [&](const stored::Array& array) { addParameter(array, false); });
    forEach(root.groups(), [&](const stored::OptimizerGroup& group) {
      if (file_.read(group.name()) == "group0") addOptimizerState(group);
    });
    if (root.properties() != nullptr) addProperties(*root.properties());
    return std::move(checkpoint_);
  }

 private:
  void addParameter(const stored::Array& array, bool trainable) {
    std::string name = file_.read(array.name());
    require(positions_.emplace(name, checkpoint_.parameters.size()).second, "it holds '", name, "' twice");
    checkpoint_.parameters.push_back({.name = std::move(name),
                                      .value = checkpoint_.isNominal
                                                   ? Tensor::fromBytes(dtypeFromOnnx(array.element_type()), {0}, {})
                                                   : file_.read(array),
                                      .trainable = trainable});
  }

  void addOptimizerState(const stored::OptimizerGroup& group) {
    require(group.step() >= 0 && group.step() < INT64_MAX / 2, "its optimizer step is ", group.step());
    checkpoint_.hasOptimizerState = true;
    checkpoint_.completedSteps = group.step();
    checkpoint_.initialLearningRate = group.initial_learning_rate();
    forEach(group.moments(), [&](const stored::Moments& moments) {
      const auto found = positions_.find(file_.read(moments.parameter()));
      if (found != positions_.end()) checkpoint_.parameters[found->second].moments = readMoments(moments);
    });
  }

  std::vector<Tensor> readMoments(const stored::Moments& moments) {
    std::vector<Tensor> tensors;
    for (const std::string_view name : {"momentum0", "momentum1"}) {
      Tensor moment;
      forEach(moments.arrays(), [&](const stored::Array& array) {
        if (file_.read(array.name()) == name) moment = file_.read(array);
      });
      if (!moment) break;
      tensors.push_back(std::move(moment));
    }
    return tensors;
  }

  void addProperties(const stored::Properties& properties) {
    const auto addNumber = [&](const auto& property) {
      checkpoint_.properties[file_.read(property.name())] = property.value();
    };
    forEach(properties.integers(), addNumber);
    forEach(properties.floats(), addNumber);
    forEach(properties.texts(), [&](const stored::TextProperty& property) {
      checkpoint_.properties[file_.read(property.name())] = file_.read(property.value());
    });
  }

  FlatFile file_;
  bool hasSideFile_;
  Checkpoint checkpoint_;
  std::unordered_map<std::string, size_t> positions_;
};

}  // namespace

Checkpoint readCheckpoint(Bytes file, std::optional<Bytes> sideFile) {
  try {
    if (!isCheckpoint(file)) {
      const std::string_view kind = describeFileKind(file);
      fail(ErrorCode::InvalidArgument, "expected an ONNX Runtime checkpoint, but the file is ",
           kind.empty() ? "something else" : kind);
    }
    return Reader(file, sideFile).read();
  } catch (const Error& error) {
    fail(error.code(), "Cannot read the checkpoint: ", error.what(), ".");
  }
}

}  // namespace gradlet
