#include "store/computed.h"

#include <exception>

namespace gradlet::store {
namespace {

class Computed final : public Backing {
 public:
  Computed(size_t width, Computer compute) : width_(width), compute_(std::move(compute)) {}

  Tensor read(uint64_t offset, size_t size) override {
    return compute_(static_cast<int64_t>(offset / width_), static_cast<int64_t>(size / width_));
  }

 private:
  size_t width_;
  Computer compute_;
};

}  // namespace

Tensor computed(DType type, Shape shape, Computer compute) {
  return Tensor::deferred(type, std::move(shape), std::make_shared<Computed>(sizeOf(type), std::move(compute)));
}

Tensor converted(const Tensor& tensor, DType type) {
  if (tensor.type() == type) return tensor;
  return computed(type, tensor.shape(), [tensor, type](int64_t first, int64_t count) {
    return readElements(tensor, first, count).converted(type);
  });
}

Tensor readElements(const Tensor& tensor, int64_t first, int64_t count) {
  const uint64_t width = sizeOf(tensor.type());
  return tensor.readBytes(first * width, count * width).reinterpreted(tensor.type());
}

void load(std::span<const Tensor> tensors) {
  std::exception_ptr failure;
  for (const Tensor& tensor : tensors) {
    try {
      tensor.data();
    } catch (...) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace gradlet::store
