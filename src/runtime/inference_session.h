// Runs a model as it is written.
#pragma once

#include "runtime/computation.h"
#include "runtime/random_stream.h"

namespace gradlet {

class InferenceSession {
 public:
  InferenceSession(const std::shared_ptr<const onnx::Model>& model, const SessionOptions& options);

  const Computation& computation() const { return computation_; }
  Runtime& runtime() { return runtime_; }

  /// Computes only the outputs whose positions are in `wanted`.
  void run(Feeds feeds, Variant wanted, OutputAllocator allocateOutput);

 private:
  Runtime runtime_;
  RandomStream random_;
  Computation computation_;
};

}  // namespace gradlet
