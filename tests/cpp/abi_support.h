// Helpers for the tests that go through the C ABI.
#pragma once

#include <memory>

#include "gradlet/gradlet.h"
#include "support.h"

namespace gradlet::testing {

inline std::string lastError() {
  const char* message = nullptr;
  OrtGetLastError(nullptr, &message);
  return message != nullptr ? message : "";
}

template <class T>
auto owned(T* handle, void (*release)(T*)) {
  REQUIRE_MESSAGE(handle != nullptr, lastError());
  return std::unique_ptr<T, void (*)(T*)>(handle, release);
}

inline auto borrow(const Tensor& tensor) {
  const std::vector<size_t> dims(tensor.shape().begin(), tensor.shape().end());
  return owned(
      OrtCreateTensor(static_cast<int>(tensor.type()), tensor.data(), tensor.byteSize(), dims.data(), dims.size(), 1),
      OrtReleaseTensor);
}

inline Tensor copyOut(GradletTensor* tensor) {
  int type = 0;
  void* data = nullptr;
  size_t* dims = nullptr;
  size_t rank = 0;
  REQUIRE(OrtGetTensorData(tensor, &type, &data, &dims, &rank) == 0);
  const Shape shape(dims, dims + rank);
  OrtFree(dims);
  return Tensor::copyOf({static_cast<DType>(type), shape, data});
}

inline auto trainingSession(const std::string& set) {
  const auto file = [&](const char* name) { return readFixture(set + "/" + name); };
  const auto stored = file("checkpoint");
  const auto train = file("training_model.onnx");
  const auto evaluate = file("eval_model.onnx");
  const auto optimize = file("optimizer_model.onnx");
  const auto checkpoint = owned(OrtTrainingLoadCheckpoint(stored.data(), stored.size()), OrtTrainingReleaseCheckpoint);
  return owned(OrtTrainingCreateSession(nullptr, checkpoint.get(), train.data(), train.size(), evaluate.data(),
                                        evaluate.size(), optimize.data(), optimize.size()),
               OrtTrainingReleaseSession);
}

}  // namespace gradlet::testing
