#include "base/tensor.h"

#include <algorithm>
#include <new>

#include "base/error.h"

namespace gradlet {

std::shared_ptr<std::byte> allocateAligned(uint64_t size) {
  static constexpr std::align_val_t kCacheLine{64};
  if (size > SIZE_MAX - 4096) throw std::bad_alloc();
  return {static_cast<std::byte*>(operator new(size, kCacheLine)),
          [](std::byte* memory) { operator delete(memory, kCacheLine); }};
}

Tensor::Tensor(DType type, Shape shape) : Tensor(unfilled(type, std::move(shape))) { setToZero(); }

Tensor Tensor::unfilled(DType type, Shape shape) {
  if (sizeOf(type) == 0) fail(ErrorCode::NotImplemented, "tensors of type ", type, " are not supported");
  Tensor tensor;
  tensor.type_ = type;
  tensor.size_ = elementCount(shape);
  tensor.shape_ = std::move(shape);
  tensor.storage_ = allocateAligned(static_cast<uint64_t>(tensor.size_) * sizeOf(type));
  return tensor;
}

Tensor Tensor::copyOf(const TensorView& view) {
  Tensor tensor = unfilled(view.type, Shape(view.shape.begin(), view.shape.end()));
  tensor.copyFrom(view.data);
  return tensor;
}

Tensor Tensor::fromBytes(DType type, Shape shape, Bytes bytes) {
  if (type == DType::String) fail(ErrorCode::NotImplemented, "strings in files are not supported");
  requireRank(shape.size());
  // Checked first, so that a false shape in a small file cannot claim gigabytes.
  const uint64_t expected = static_cast<uint64_t>(elementCount(shape)) * sizeOf(type);
  require(sizeOf(type) == 0 || bytes.size() == expected, type, shape, " takes ", expected, " bytes, but ", bytes.size(),
          " were found");
  Tensor tensor = unfilled(type, std::move(shape));
  tensor.copyFrom(bytes.data());
  return tensor;
}

Tensor Tensor::fromInts(const Ints& values) {
  return fromBytes(DType::Int64, {std::ssize(values)}, std::as_bytes(std::span(values)));
}

Tensor Tensor::fromFloats(std::span<const float> values) {
  return fromBytes(DType::Float32, {std::ssize(values)}, std::as_bytes(values));
}

Tensor Tensor::scalar(DType type, double value) {
  Tensor tensor(type, {});
  tensor.setNumber(0, value);
  return tensor;
}

double Tensor::number(int64_t index) const {
  return convertScalar(loadScalar(type_, data(), index), type_, DType::Float64).real;
}

void Tensor::setNumber(int64_t index, double value) const {
  storeScalar(type_, data(), index, convertScalar({.real = value}, DType::Float64, type_));
}

Ints Tensor::toInts() const {
  Ints values(size_);
  for (int64_t i = 0; i < size_; ++i) {
    values[i] = convertScalar(loadScalar(type_, data(), i), type_, DType::Int64).integer;
  }
  return values;
}

Tensor Tensor::converted(DType type) const {
  if (type == type_) return *this;
  Tensor result = unfilled(type, shape_);
  for (int64_t i = 0; i < size_; ++i)
    storeScalar(type, result.data(), i, convertScalar(loadScalar(type_, data(), i), type_, type));
  return result;
}

Tensor Tensor::asBytes() const {
  Tensor result = *this;
  result.type_ = DType::Uint8;
  result.size_ = static_cast<int64_t>(byteSize());
  result.shape_ = {result.size_};
  return result;
}

Tensor Tensor::reshaped(Shape shape) const {
  require(elementCount(shape) == size_, "cannot reshape ", shape_, " to ", shape);
  Tensor result = *this;
  result.shape_ = std::move(shape);
  return result;
}

void Tensor::copyFrom(const void* source) const {
  std::copy_n(static_cast<const std::byte*>(source), byteSize(), data());
}

void Tensor::copyTo(void* destination) const { std::copy_n(data(), byteSize(), static_cast<std::byte*>(destination)); }

void Tensor::setToZero() const { std::fill_n(data(), byteSize(), std::byte{0}); }

}  // namespace gradlet
