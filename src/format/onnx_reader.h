// Reads an .onnx file as it arrives. It keeps at most one unfinished tensor of it besides the model.
#pragma once

#include "format/flatten.h"
#include "format/onnx_tensors.h"

namespace gradlet::onnx {

/// A model as its file has it.
struct Parsed {
  Model model;
  std::vector<Function> functions;
  ExternalTensors external;
};

class OnnxReader {
 public:
  void append(Bytes chunk, Parsed& parsed);
  /// Fails if the file ended within a field.
  void requireEnd() const;

 private:
  /// The size of the field that `bytes` start with, or 0 if they are too few to tell.
  /// The main graph counts only as its header, since its own fields are then taken one by one.
  uint64_t sizeOfNext(Bytes bytes) const;
  void take(Bytes field, Parsed& parsed);

  std::vector<std::byte> unfinished_;
  uint64_t leftOfGraph_ = 0;
};

}  // namespace gradlet::onnx
