// What the fuzzers do with a file. An Error or a lack of memory is a proper outcome, and anything else a finding.
#pragma once

#include "base/function_ref.h"
#include "base/tensor.h"

namespace gradlet::fuzzing {

/// Whether `work` ended without a refusal.
bool attempt(FunctionRef<void()> work);

/// Inspects, runs and trains an .onnx or .ort file, and tries it in each role among the fixtures' artifacts.
void exerciseModel(Bytes file);
/// Resumes the fixtures from it, and trains them.
void exerciseCheckpoint(Bytes file);

inline Bytes bytesAt(const uint8_t* data, size_t size) { return std::as_bytes(std::span(data, size)); }

}  // namespace gradlet::fuzzing
