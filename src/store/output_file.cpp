#include "store/output_file.h"

#include <algorithm>

namespace gradlet::store {

uint64_t OutputFile::size() const {
  uint64_t size = 0;
  for (const Tensor& part : parts_) size += part.byteSize();
  return size;
}

Bytes OutputFile::read() {
  piece_ = {};
  for (; part_ < parts_.size(); ++part_, offset_ = 0) {
    const size_t size = std::min(parts_[part_].byteSize() - offset_, kPieceSize);
    if (size == 0) continue;
    piece_ = parts_[part_].readBytes(offset_, size);
    offset_ += size;
    break;
  }
  return {piece_.data(), piece_.byteSize()};
}

Tensor OutputFile::readAll() {
  Tensor whole = Tensor::unfilled(DType::Uint8, {static_cast<int64_t>(size())});
  std::byte* next = whole.data();
  for (Bytes piece = read(); !piece.empty(); piece = read()) next = std::ranges::copy(piece, next).out;
  return whole;
}

}  // namespace gradlet::store
