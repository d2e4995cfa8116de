// The tensors of an .onnx file, and of its external data. Their bytes go straight to where they will be used.
#pragma once

#include <functional>
#include <map>

#include "format/model.h"

namespace gradlet::onnx {

/// Tensors whose elements are still to come from external data, by the path of the file.
class ExternalTensors {
 public:
  void add(std::string_view path, uint64_t offset, const Initializer& tensor);
  bool isEmpty() const { return files_.empty(); }
  /// The files that are needed and have not begun.
  std::vector<std::string> missingPaths() const;
  /// The next bytes of a file. A file that nothing needs is passed over.
  void append(std::string_view path, Bytes chunk);
  /// Fails if a file is missing, or does not fit what the model declares.
  void finish();

 private:
  struct Part {
    uint64_t offset;
    Initializer tensor;
  };

  struct File {
    std::vector<Part> parts;
    std::optional<uint64_t> received;
    std::vector<std::byte> start;
  };

  std::map<std::string, File, std::less<>> files_;
};

class TensorReader {
 public:
  /// It may move a new tensor to a GPU, before any of its bytes have come.
  using Placer = std::function<void(const Tensor&)>;

  void placeWith(Placer placer) { placer_ = std::move(placer); }
  ExternalTensors& external() { return external_; }

  Initializer read(Bytes message);
  /// For a message whose elements, of `size` bytes, are about to follow `fields`. Returns the tensor to write them to,
  /// which the next `read` then uses, or an empty one if those fields do not describe it.
  Tensor beginElements(Bytes fields, uint64_t size);

 private:
  Tensor makeRoom(const Tensor& described) const;

  Placer placer_;
  ExternalTensors external_;
  Tensor begun_;
};

/// As a dense one.
Initializer readSparseTensor(Bytes message);

/// The elements as a file holds them: those narrower than a byte share bytes.
Tensor packedForFile(const Tensor& tensor);

}  // namespace gradlet::onnx
