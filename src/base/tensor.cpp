#include "base/tensor.h"

#include <algorithm>
#include <new>
#include <utility>

#include "base/checksum.h"
#include "base/error.h"
#include "base/half.h"

namespace gradlet {
namespace {

void widenShortFloats(const Tensor& from, float* to) {
  const bool isFloat16 = from.type() == DType::Float16;
  for (const uint16_t code : from.elements<uint16_t>())
    *to++ = isFloat16 ? half::decodeFloat16(code) : half::decodeBfloat16(code);
}

void narrowToShortFloats(const Tensor& from, bool isFloat16, uint16_t* to) {
  for (const float value : from.elements<float>()) {
    *to++ = isFloat16 ? half::encodeFloat16(half::roundToFloat16(value))
                      : half::encodeBfloat16(half::roundToBfloat16(value));
  }
}

}  // namespace

std::shared_ptr<std::byte> allocateAligned(uint64_t size) {
  static constexpr std::align_val_t kCacheLine{64};
  if (size > SIZE_MAX - 4096) throw std::bad_alloc();
  return {static_cast<std::byte*>(operator new(size, kCacheLine)),
          [](std::byte* memory) { operator delete(memory, kCacheLine); }};
}

Tensor::Tensor(DType type, Shape shape) : Tensor(unfilled(type, std::move(shape))) { setToZero(); }

Tensor Tensor::described(DType type, Shape shape, size_t bits) {
  if (bits == 0) fail(ErrorCode::NotImplemented, "tensors of type ", type, " are not supported");
  Tensor tensor;
  tensor.type_ = type;
  tensor.size_ = elementCount(shape);
  tensor.shape_ = std::move(shape);
  const uint64_t byteSize = (static_cast<uint64_t>(tensor.size_) * bits + 7) / 8;
  if (byteSize >= SIZE_MAX) throw std::bad_alloc();
  tensor.byteSize_ = byteSize;
  tensor.storage_ = std::make_shared<Storage>();
  return tensor;
}

Tensor Tensor::deferred(DType type, Shape shape, std::shared_ptr<Backing> backing) {
  Tensor tensor = described(type, std::move(shape), 8 * sizeOf(type));
  tensor.storage_->backing = std::move(backing);
  return tensor;
}

Tensor Tensor::deferredAsInFile(DType type, Shape shape) { return described(type, std::move(shape), bitsOf(type)); }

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

Scalar Tensor::element(int64_t index) const {
  const auto bits = static_cast<int64_t>(isPacked() ? bitsOf(type_) : 8 * sizeOf(type_));
  const Backing* away = loadedData() == nullptr ? backing() : nullptr;
  const std::byte* bytes = away != nullptr && index * bits / 8 < std::ssize(away->head) ? away->head.data() : data();
  if (bits >= 8 && !isQuantizedFormat(type_)) return loadScalar(type_, bytes, static_cast<ptrdiff_t>(index));
  // A file need not fill the unused bits of a lone element's byte with its sign.
  return unpackScalar(type_, static_cast<uint8_t>(bytes[index * bits / 8] >> index * bits % 8));
}

double Tensor::number(int64_t index) const { return convertScalar(element(index), type_, DType::Float64).real; }

void Tensor::setNumber(int64_t index, double value) const {
  storeScalar(type_, data(), index, convertScalar({.real = value}, DType::Float64, type_));
}

Ints Tensor::toInts() const {
  Ints values(size_);
  for (int64_t i = 0; i < size_; ++i) values[i] = convertScalar(element(i), type_, DType::Int64).integer;
  return values;
}

Tensor Tensor::converted(DType type) const {
  if (type == type_ && !isPacked()) return *this;
  Tensor result = unfilled(type, shape_);
  if (isShortFloat(type_) && type == DType::Float32) {
    widenShortFloats(*this, result.elements<float>().data());
  } else if (type_ == DType::Float32 && isShortFloat(type)) {
    narrowToShortFloats(*this, type == DType::Float16, result.elements<uint16_t>().data());
  } else {
    for (int64_t i = 0; i < size_; ++i) storeScalar(type, result.data(), i, convertScalar(element(i), type_, type));
  }
  return result;
}

Tensor Tensor::clone() const {
  Tensor copy = described(type_, shape_, isPacked() ? bitsOf(type_) : 8 * sizeOf(type_));
  copy.copyFrom(data());
  return copy;
}

Tensor Tensor::reinterpreted(DType type) const {
  Tensor result = *this;
  result.type_ = type;
  result.size_ = static_cast<int64_t>(byteSize() / sizeOf(type));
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
  std::copy_n(static_cast<const std::byte*>(source), byteSize(), reserved().data());
}

void Tensor::copyTo(void* destination) const { std::copy_n(data(), byteSize(), static_cast<std::byte*>(destination)); }

void Tensor::setToZero() const {
  if (backing() != nullptr) moveTo(nullptr);
  if (std::byte* memory = loadedData()) std::fill_n(memory, byteSize(), std::byte{0});
}

std::byte* Tensor::load() const {
  storage_->memory = readBytes(0, byteSize_).storage_->memory;
  return loadedData();
}

const Tensor& Tensor::reserved() const {
  if (!storage_) return *this;
  if (!storage_->memory) storage_->memory = allocateAligned(byteSize_);
  storage_->backing.reset();
  return *this;
}

Tensor Tensor::moveTo(std::shared_ptr<Backing> backing) const {
  Tensor former = *this;
  former.storage_ = std::make_shared<Storage>(Storage{storage_->memory, nullptr});
  *storage_ = {nullptr, std::move(backing)};
  return former.loadedData() != nullptr ? former : Tensor();
}

void Tensor::unload() const {
  if (backing() != nullptr) storage_->memory.reset();
}

Tensor Tensor::readBytes(uint64_t offset, size_t size) const {
  Tensor piece = asBytes();
  const std::shared_ptr<std::byte>& memory = storage_->memory;
  Storage storage{memory ? std::shared_ptr<std::byte>(memory, memory.get() + offset) : nullptr, nullptr};
  if (!memory && backing() != nullptr) storage.memory = backing()->read(offset, size).storage_->memory;
  piece.storage_ = std::make_shared<Storage>(std::move(storage));
  piece.byteSize_ = size;
  piece.shape_[0] = piece.size_ = static_cast<int64_t>(size);
  if (piece.loadedData() == nullptr) piece.reserved().setToZero();
  return piece;
}

void Tensor::writeBytes(uint64_t offset, Bytes bytes) const {
  if (backing() == nullptr) {
    std::ranges::copy(bytes, data() + offset);
    return;
  }
  unload();
  backing()->fingerprint += fingerprintOfPiece(byteSize_, offset, bytes);
  backing()->write(offset, bytes);
}

}  // namespace gradlet
