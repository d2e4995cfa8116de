// Dense row-major tensors. Their bytes are in host memory, or are loaded into it when something asks for them.
#pragma once

#include <memory>
#include <span>
#include <vector>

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

class Tensor;

/// Stands in for the host memory of a tensor that is on a GPU, or that is computed as it is read.
class Backing {
 public:
  Backing() = default;
  Backing(const Backing&) = delete;
  Backing& operator=(const Backing&) = delete;
  virtual ~Backing() = default;

  /// A tensor of any type that holds those bytes. A GPU throws gpu::Pending until it has sent them.
  virtual Tensor read(uint64_t offset, size_t size) = 0;
  /// Only a GPU's can be written, from start to end.
  virtual void write(uint64_t /*offset*/, Bytes /*bytes*/) {}
  virtual bool isOnDevice() const { return false; }

  /// A copy of its first bytes, if they are known. They are nearly always enough to tell a weight from a mask.
  std::vector<std::byte> head;
  /// The sum of fingerprintOfPiece over all that was written to it.
  uint64_t fingerprint = 0;
};

/// Copies share their elements; `clone` does not.
class Tensor {
 public:
  Tensor() = default;
  /// Filled with zeros.
  Tensor(DType type, Shape shape);

  /// Its memory is not touched, so it costs little until it is filled.
  static Tensor unfilled(DType type, Shape shape) { return deferred(type, std::move(shape)).reserved(); }
  /// It takes no memory until `data` is called. Without a backing it holds zeros.
  static Tensor deferred(DType type, Shape shape, std::shared_ptr<Backing> backing = nullptr);
  /// The same, laid out as in a file, where elements narrower than a byte share bytes.
  static Tensor deferredAsInFile(DType type, Shape shape);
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
  size_t byteSize() const { return byteSize_; }
  /// Several elements share each byte. Only a file's tensors are like that.
  bool isPacked() const { return byteSize_ < static_cast<uint64_t>(size_); }
  /// Loads it if need be.
  std::byte* data() const { return storage_ && !storage_->memory ? load() : loadedData(); }
  TensorView view() const { return {type_, shape_, data()}; }

  template <class T>
  std::span<T> elements() const {
    return {reinterpret_cast<T*>(data()), static_cast<size_t>(size_)};
  }

  double number(int64_t index) const;
  void setNumber(int64_t index, double value) const;
  Ints toInts() const;

  Tensor clone() const;
  /// This same tensor if it has that type already and is not packed.
  Tensor converted(DType type) const;
  /// Its memory as a vector of uint8.
  Tensor asBytes() const { return reinterpreted(DType::Uint8); }
  Tensor reshaped(Shape shape) const;
  /// Its memory as a vector of another type, whose elements have whole bytes.
  Tensor reinterpreted(DType type) const;
  /// `source` holds byteSize() bytes.
  void copyFrom(const void* source) const;
  void copyTo(void* destination) const;
  void setToZero() const;

  /// The same for all tensors that share their elements, wherever those are.
  const void* id() const { return storage_.get(); }
  /// Null unless the bytes are in host memory.
  std::byte* loadedData() const { return storage_ ? storage_->memory.get() : nullptr; }
  Backing* backing() const { return storage_ ? storage_->backing.get() : nullptr; }
  /// Gives it host memory that the caller is about to fill, and takes it from any backing.
  const Tensor& reserved() const;
  /// From now on `backing` has the bytes. Returns what was in host memory, if anything was.
  Tensor moveTo(std::shared_ptr<Backing> backing) const;
  /// Frees the host's copy of what a backing has too.
  void unload() const;
  /// These two do not load it. The range holds whole elements.
  Tensor readBytes(uint64_t offset, size_t size) const;
  void writeBytes(uint64_t offset, Bytes bytes) const;

 private:
  struct Storage {
    std::shared_ptr<std::byte> memory;
    std::shared_ptr<Backing> backing;
  };

  static Tensor described(DType type, Shape shape, size_t bits);
  std::byte* load() const;
  Scalar element(int64_t index) const;

  DType type_ = DType::Undefined;
  Shape shape_;
  int64_t size_ = 0;
  size_t byteSize_ = 0;
  std::shared_ptr<Storage> storage_;
};

}  // namespace gradlet
