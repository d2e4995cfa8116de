// Puts a checkpoint into a session. It never reads from a GPU, so it never has to wait for one.
#pragma once

#include "format/checkpoint_stream.h"
#include "training/training_state.h"

namespace gradlet {

class CheckpointLoad {
 public:
  enum class Moment : uint8_t { AtStart, Later };

  /// It changes nothing if `saved` does not fit. If `saved` is an outline, the session is one too, and cannot be used,
  /// until `take` has had all of the elements and `finish` is called.
  CheckpointLoad(TrainingState& state, Runtime& runtime, const Checkpoint& given, Moment moment);

  void take(size_t parameter, StoredTensor::Role role, uint64_t offset, Bytes elements);
  void finish();

 private:
  void takeAll(const Checkpoint& saved);
  void takeValue(Parameter& parameter, uint64_t offset, Bytes elements);
  void write(const Tensor& tensor, uint64_t offset, Bytes elements);

  Checkpoint* live_;
  Runtime* runtime_;
  /// For each parameter of the checkpoint, the session's.
  std::vector<Parameter*> targets_;
  bool takesOptimizerState_;
};

}  // namespace gradlet
