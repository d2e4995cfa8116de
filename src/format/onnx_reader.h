// Reads an .onnx file as it arrives. It keeps at most one unfinished field besides the model, and the elements of a
// large initializer pass straight through.
#pragma once

#include "format/flatten.h"
#include "format/onnx_tensors.h"

namespace gradlet::onnx {

/// A model as its file has it.
struct Parsed {
  Model model;
  std::vector<Function> functions;
  TensorReader tensors;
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
  /// If the unfinished field is an initializer that is cut off within its elements, sends those to their tensor.
  void divertElements(Parsed& parsed);
  void receive(Bytes elements);

  std::vector<std::byte> unfinished_;
  /// The tensor that the next bytes belong to, if any, and how many of its bytes have come.
  Tensor arriving_;
  size_t arrived_ = 0;
  uint64_t leftOfGraph_ = 0;
};

}  // namespace gradlet::onnx
