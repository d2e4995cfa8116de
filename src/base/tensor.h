// Dense row-major tensors in host memory.
#pragma once

#include <memory>
#include <span>

#include "base/dtype.h"
#include "base/shape.h"

namespace gradlet {

using Bytes = std::span<const std::byte>;

/// Uninitialised memory that starts on a cache line.
std::shared_ptr<std::byte> allocateAligned(uint64_t size);

/// A tensor whose shape and elements belong to someone else.
struct TensorView {
  DType type = DType::Undefined;
  std::span<const int64_t> shape;
  void* data = nullptr;

  size_t byteSize() const { return elementCount(shape) * sizeOf(type); }
};

/// Copies share their elements; `clone` does not.
class Tensor {
 public:
  Tensor() = default;
  /// Filled with zeros.
  Tensor(DType type, Shape shape);

  /// Its memory is not touched, so it costs little until it is filled.
  static Tensor unfilled(DType type, Shape shape);
  static Tensor copyOf(const TensorView& view);
  /// Fails unless `bytes` are exactly the elements of that type and shape.
  static Tensor fromBytes(DType type, Shape shape, Bytes bytes);
  static Tensor fromInts(const Ints& values);
  static Tensor fromFloats(std::span<const float> values);
  static Tensor scalar(DType type, double value);

  explicit operator bool() const { return type_ != DType::Undefined; }
  DType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return size_; }
  size_t byteSize() const { return size_ * sizeOf(type_); }
  std::byte* data() const { return storage_.get(); }
  TensorView view() const { return {type_, shape_, data()}; }

  template <class T>
  std::span<T> elements() const {
    return {reinterpret_cast<T*>(data()), static_cast<size_t>(size_)};
  }

  double number(int64_t index) const;
  void setNumber(int64_t index, double value) const;
  Ints toInts() const;

  Tensor clone() const { return copyOf(view()); }
  /// This same tensor if it has that type already.
  Tensor converted(DType type) const;
  /// Its memory as a vector of uint8.
  Tensor asBytes() const;
  Tensor reshaped(Shape shape) const;
  /// `source` holds byteSize() bytes.
  void copyFrom(const void* source) const;
  void copyTo(void* destination) const;
  void setToZero() const;

 private:
  DType type_ = DType::Undefined;
  Shape shape_;
  int64_t size_ = 0;
  std::shared_ptr<std::byte> storage_;
};

}  // namespace gradlet
