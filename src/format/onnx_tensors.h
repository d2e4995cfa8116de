// The tensors of an .onnx file, and of its side files.
#pragma once

#include <map>

#include "format/model.h"

namespace gradlet::onnx {

/// Tensors whose elements are still to come from side files, by the path of the file.
class ExternalTensors {
 public:
  void add(std::string_view path, uint64_t offset, const Initializer& tensor);
  /// The files that are needed and have not begun.
  std::vector<std::string> missingPaths() const;
  /// The next bytes of a file. A file that nothing needs is passed over.
  void append(std::string_view path, Bytes chunk);
  /// Fails if a file is missing or too short.
  void finish();

 private:
  struct Part {
    uint64_t offset;
    Initializer tensor;
  };

  struct File {
    std::vector<Part> parts;
    std::optional<uint64_t> received;
  };

  std::map<std::string, File, std::less<>> files_;
};

Initializer readTensor(Bytes message, ExternalTensors& external);
/// As a dense one.
Initializer readSparseTensor(Bytes message);

/// The elements as a file holds them: those narrower than a byte share bytes.
Tensor packedForFile(const Tensor& tensor);

}  // namespace gradlet::onnx
