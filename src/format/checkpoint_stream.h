// Reads a checkpoint in pieces, so that its file is never in memory beside the tensors that it goes into.
#pragma once

#include "base/checksum.h"
#include "base/function_ref.h"
#include "format/checkpoint.h"
#include "format/checkpoint_layout.h"

namespace gradlet {

/// One tensor of a checkpoint.
struct StoredTensor {
  enum class Role : uint8_t { Value, FirstMoment, SecondMoment, BestValue };

  /// Its index among the checkpoint's parameters.
  size_t parameter;
  Role role;
  Tensor tensor;
  /// Where it starts in the section of tensors, if the checkpoint is an outline.
  uint64_t offset = 0;
};

/// Takes the elements of a tensor from `offset` on. They come in order.
using TensorSink = FunctionRef<void(const StoredTensor& stored, uint64_t offset, Bytes elements)>;

/// Reads the tables of ONNX Runtime's format. With `outlined`, the tensors are listed there and get no elements.
Checkpoint readCheckpointTables(Bytes file, std::optional<Bytes> sideFile, std::vector<StoredTensor>* outlined);

/// A file that gradlet laid out gives its outline first, and then the elements. Any other is read whole, at its end.
class CheckpointStream {
 public:
  explicit CheckpointStream(Mismatches allowed = {}) : allowed_(allowed) {}

  /// Null until the outline has come, or another kind of file has ended.
  const std::shared_ptr<Checkpoint>& checkpoint() const { return checkpoint_; }
  /// Elements go to no sink until the call after the one that completes the outline.
  void append(Bytes piece, TensorSink sink);
  /// To be called after an empty piece, which brings out any elements that were held back. Fails if the file is cut
  /// off or damaged. If it fails with NoSuchFile, it may be called again with the side file.
  void end(std::optional<Bytes> sideFile);
  /// Gets ready to give a new sink every element. If the file has ended, it must be appended again from its start.
  void rewind();

  /// The sink that makes the outline a checkpoint with values.
  static void keepElements(const StoredTensor& stored, uint64_t offset, Bytes elements);

 private:
  void readOutline();
  void readWhole(std::optional<Bytes> sideFile);
  void pour(Bytes piece, TensorSink sink);
  /// Joins `held_`.
  Bytes heldBytes();

  Mismatches allowed_;
  std::shared_ptr<Checkpoint> checkpoint_;
  std::vector<StoredTensor> tensors_;
  /// The pieces that have come, but have not been read.
  std::vector<Tensor> held_;
  uint64_t heldSize_ = 0;
  CheckpointHeader header_;
  CheckpointTrailer trailer_;
  Checksum checksum_;
  uint64_t position_ = 0;
  size_t nextTensor_ = 0;
  bool hasEnded_ = false;
};

}  // namespace gradlet
