#include <unordered_map>

#include "base/error.h"
#include "checkpoint_generated.h"
#include "format/checkpoint_stream.h"
#include "format/file_kind.h"
#include "format/flat_file.h"

namespace gradlet {
namespace {

constexpr int kNewestVersion = 2;

class Reader {
 public:
  Reader(Bytes file, std::optional<Bytes> sideFile, std::vector<StoredTensor>* outlined)
      : file_(
            file, [](flatbuffers::Verifier& verifier) { return stored::VerifyCheckpointBuffer(verifier); },
            sideFile.value_or(Bytes())),
        hasSideFile_(sideFile.has_value() || outlined != nullptr),
        outlined_(outlined) {}

  Checkpoint read() {
    const stored::Checkpoint& root = *stored::GetCheckpoint(file_.data());
    require(root.version() >= 1 && root.version() <= kNewestVersion, "it has format version ", root.version(),
            ", and versions 1 to ", kNewestVersion, " are supported");
    require(root.weights() != nullptr, "it holds no parameters");
    if (root.weights()->has_side_file() && !hasSideFile_) {
      fail(ErrorCode::NoSuchFile,
           "its parameters are in a side file (the checkpoint's name plus '.data'), which was not given");
    }
    checkpoint_.isNominal = root.weights()->is_nominal() && outlined_ == nullptr;
    forEach(root.weights()->trainable(), [&](const stored::Array& array) { addParameter(array, true); });
    forEach(root.weights()->frozen(), [&](const stored::Array& array) { addParameter(array, false); });
    forEach(root.groups(), [&](const stored::OptimizerGroup& group) {
      const std::string name = file_.read(group.name());
      if (name == kMomentsGroup || name == kBestValuesGroup) addOptimizerState(group, name == kBestValuesGroup);
    });
    if (root.properties() != nullptr) addProperties(*root.properties());
    return std::move(checkpoint_);
  }

 private:
  using Role = StoredTensor::Role;

  Tensor readArray(const stored::Array& array, size_t parameter, Role role) {
    if (outlined_ == nullptr) return file_.read(array);
    Shape shape = file_.read(array.shape());
    requireRank(shape.size());
    const DType type = dtypeFromOnnx(array.element_type());
    require(type != DType::String, "it holds a tensor of strings");
    outlined_->push_back(
        {parameter, role, Tensor::deferred(type, std::move(shape)), static_cast<uint64_t>(array.side_file_offset())});
    return outlined_->back().tensor;
  }

  void addParameter(const stored::Array& array, bool trainable) {
    std::string name = file_.read(array.name());
    const size_t index = checkpoint_.parameters.size();
    require(positions_.emplace(name, index).second, "it holds '", name, "' twice");
    checkpoint_.parameters.push_back({.name = std::move(name),
                                      .value = checkpoint_.isNominal
                                                   ? Tensor::fromBytes(dtypeFromOnnx(array.element_type()), {0}, {})
                                                   : readArray(array, index, Role::Value),
                                      .trainable = trainable});
  }

  void addOptimizerState(const stored::OptimizerGroup& group, bool hasBestValues) {
    require(group.step() >= 0 && group.step() < INT64_MAX / 2, "its optimizer step is ", group.step());
    if (!hasBestValues) {
      checkpoint_.hasOptimizerState = true;
      checkpoint_.completedSteps = group.step();
      checkpoint_.initialLearningRate = group.initial_learning_rate();
    }
    forEach(group.moments(), [&](const stored::Moments& moments) {
      const auto found = positions_.find(file_.read(moments.parameter()));
      if (found == positions_.end()) return;
      Parameter& parameter = checkpoint_.parameters[found->second];
      const auto take = [&](std::string_view name, Role role) {
        Tensor tensor;
        forEach(moments.arrays(), [&](const stored::Array& array) {
          if (file_.read(array.name()) != name) return;
          require(!tensor, "it holds the optimizer state of '", parameter.name, "' twice");
          tensor = readArray(array, found->second, role);
        });
        return tensor;
      };
      require(hasBestValues ? !parameter.bestValue : parameter.moments.empty(), "it holds the optimizer state of '",
              parameter.name, "' twice");
      const Tensor first = take("momentum0", hasBestValues ? Role::BestValue : Role::FirstMoment);
      if (hasBestValues) {
        require(first.type() == parameter.value.type() && first.shape() == parameter.value.shape(),
                "its best value of '", parameter.name, "' is ", first.type(), first.shape());
        parameter.bestValue = first;
      } else if (first) {
        parameter.moments.push_back(first);
        if (const Tensor second = take("momentum1", Role::SecondMoment)) parameter.moments.push_back(second);
      }
    });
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
  std::vector<StoredTensor>* outlined_;
  Checkpoint checkpoint_;
  std::unordered_map<std::string, size_t> positions_;
};

}  // namespace

Checkpoint readCheckpointTables(Bytes file, std::optional<Bytes> sideFile, std::vector<StoredTensor>* outlined) {
  try {
    if (!isCheckpoint(file)) {
      const std::string_view kind = describeFileKind(file);
      fail(ErrorCode::InvalidArgument, "expected an ONNX Runtime checkpoint, but the file is ",
           kind.empty() ? "something else" : kind);
    }
    return Reader(file, sideFile, outlined).read();
  } catch (const Error& error) {
    fail(error.code(), "Cannot read the checkpoint: ", error.what(), ".");
  }
}

}  // namespace gradlet
