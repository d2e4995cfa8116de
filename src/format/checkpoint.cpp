#include "format/checkpoint.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "checkpoint_generated.h"
#include "format/file_kind.h"

namespace gradlet {
namespace {

constexpr int kNewestVersion = 2;

std::string_view textOf(const flatbuffers::String* string) {
  return string == nullptr ? std::string_view() : string->string_view();
}

template <class Table, class Visit>
void forEach(const flatbuffers::Vector<flatbuffers::Offset<Table>>* tables, const Visit& visit) {
  if (tables == nullptr) return;
  for (const Table* table : *tables) visit(*table);
}

class Reader {
 public:
  explicit Reader(size_t fileSize) : unreadBytes_(fileSize) {}

  Checkpoint read(const stored::Checkpoint& root) {
    require(root.version() >= 1 && root.version() <= kNewestVersion, "it has format version ", root.version(),
            ", and versions 1 to ", kNewestVersion, " are supported");
    require(root.weights() != nullptr, "it holds no parameters");
    if (root.weights()->has_side_file()) {
      fail(ErrorCode::NotImplemented, "its parameters are in a side file, which is not supported");
    }
    checkpoint_.isNominal = root.weights()->is_nominal();
    forEach(root.weights()->trainable(), [&](const stored::Array& array) { addParameter(array, true); });
    forEach(root.weights()->frozen(), [&](const stored::Array& array) { addParameter(array, false); });
    forEach(root.groups(), [&](const stored::OptimizerGroup& group) {
      if (textOf(group.name()) == "group0") addOptimizerState(group);
    });
    return std::move(checkpoint_);
  }

 private:
  Tensor readArray(const stored::Array& array) {
    Shape shape;
    if (array.shape() != nullptr) {
      // The verifier does not promise that a vector's elements are aligned.
      for (flatbuffers::uoffset_t i = 0; i < array.shape()->size(); ++i) {
        shape.push_back(loadScalar(DType::Int64, array.shape()->Data(), i).integer);
      }
    }
    Bytes bytes;
    if (array.bytes() != nullptr) bytes = std::as_bytes(std::span(array.bytes()->data(), array.bytes()->size()));
    // Tables may share bytes, which would let a small file unfold into any amount of memory.
    require(bytes.size() <= unreadBytes_, "its tensors hold more bytes than the file does");
    unreadBytes_ -= bytes.size();
    try {
      return Tensor::fromBytes(dtypeFromOnnx(array.element_type()), std::move(shape), bytes);
    } catch (const Error& error) {
      fail(error.code(), "the tensor '", textOf(array.name()), "' is unusable: ", error.what());
    }
  }

  void addParameter(const stored::Array& array, bool trainable) {
    const std::string_view name = textOf(array.name());
    require(positions_.emplace(name, checkpoint_.parameters.size()).second, "it holds '", name, "' twice");
    checkpoint_.parameters.push_back(
        {.name = std::string(name),
         .value = checkpoint_.isNominal ? Tensor(dtypeFromOnnx(array.element_type()), {0}) : readArray(array),
         .trainable = trainable});
  }

  void addOptimizerState(const stored::OptimizerGroup& group) {
    require(group.step() >= 0 && group.step() < INT64_MAX, "its optimizer step is ", group.step());
    checkpoint_.completedSteps = group.step();
    if (group.moments() == nullptr || group.moments()->empty()) return;
    forEach(group.moments(), [&](const stored::Moments& moments) {
      const auto found = positions_.find(textOf(moments.parameter()));
      if (found != positions_.end()) addMoments(moments, checkpoint_.parameters[found->second]);
    });
    for (const Parameter& parameter : checkpoint_.parameters) {
      require(!parameter.trainable || !parameter.moments.empty(), "it has optimizer state, but none for '",
              parameter.name, "'");
    }
  }

  void addMoments(const stored::Moments& moments, Parameter& parameter) {
    parameter.moments.clear();
    for (const std::string_view name : {"momentum0", "momentum1"}) {
      Tensor moment;
      forEach(moments.arrays(), [&](const stored::Array& array) {
        if (textOf(array.name()) == name) moment = readArray(array);
      });
      if (!moment) return;
      parameter.moments.push_back(std::move(moment));
    }
  }

  Checkpoint checkpoint_;
  std::unordered_map<std::string_view, size_t> positions_;
  size_t unreadBytes_;
};

Checkpoint parseCheckpoint(Bytes file) {
  if (!isCheckpoint(file)) {
    const std::string_view kind = describeFileKind(file);
    fail(ErrorCode::InvalidArgument, "expected an ONNX Runtime checkpoint, but the file is ",
         kind.empty() ? "something else, perhaps a model" : kind);
  }
  require(file.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "it is larger than the format's limit of 2 GiB");
  std::shared_ptr<std::byte> aligned;
  if (reinterpret_cast<uintptr_t>(file.data()) % alignof(int64_t) != 0) {
    aligned = allocateAligned(file.size());
    std::ranges::copy(file, aligned.get());
    file = {aligned.get(), file.size()};
  }
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(file.data()), file.size());
  require(stored::VerifyCheckpointBuffer(verifier), "it is cut off or damaged");
  return Reader(file.size()).read(*stored::GetCheckpoint(file.data()));
}

}  // namespace

Checkpoint readCheckpoint(Bytes file) {
  try {
    return parseCheckpoint(file);
  } catch (const Error& error) {
    fail(error.code(), "Cannot read the checkpoint: ", error.what(), ".");
  }
}

}  // namespace gradlet
