#include "format/checkpoint_stream.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "format/file_kind.h"

namespace gradlet {
namespace {

void requireWhole(bool condition) { require(condition, "Cannot read the checkpoint: it is cut off or damaged."); }

/// The part of `piece`, which is at `position` of a file, that lies between `start` and `end`.
Bytes overlap(Bytes piece, uint64_t position, uint64_t start, uint64_t end) {
  const uint64_t first = std::max(position, start);
  const uint64_t last = std::min(position + piece.size(), end);
  return first < last ? piece.subspan(first - position, last - first) : Bytes();
}

/// Copies what `piece` has of a record that is at `start` of the file.
void fillRecord(std::span<std::byte> record, uint64_t start, Bytes piece, uint64_t position) {
  const Bytes part = overlap(piece, position, start, start + record.size());
  if (!part.empty()) std::ranges::copy(part, &record[std::max(position, start) - start]);
}

uint64_t wordAt(Bytes file, size_t offset) {
  uint64_t word = 0;
  std::memcpy(&word, &file[offset], sizeof word);
  return word;
}

bool isLaidOut(Bytes file) {
  return file.size() >= sizeof(CheckpointHeader) && isCheckpoint(file) &&
         wordAt(file, offsetof(CheckpointHeader, mark)) == kCheckpointMark;
}

Checkpoint readForeignFile(Bytes file, std::optional<Bytes> sideFile) {
  const bool hasTrailer = file.size() >= sizeof(CheckpointTrailer) &&
                          wordAt(file, file.size() - sizeof(CheckpointTrailer)) == kCheckpointMark;
  requireWhole(!hasTrailer);
  return readCheckpointTables(file, sideFile, nullptr);
}

}  // namespace

Bytes CheckpointStream::heldBytes() {
  require(heldSize_ < INT32_MAX, "Cannot read the checkpoint: it is larger than the format's limit of 2 GiB.");
  if (held_.size() != 1) held_ = {store::OutputFile("", held_).readAll()};
  return {held_[0].data(), held_[0].byteSize()};
}

void CheckpointStream::append(Bytes piece, TensorSink sink) {
  require(!hasEnded_, "The checkpoint's file has ended already.");
  if (checkpoint_) {
    if (!held_.empty()) pour(heldBytes(), sink);
    held_.clear();
    return pour(piece, sink);
  }
  if (piece.empty()) return;
  const std::span header = std::as_writable_bytes(std::span(&header_, 1));
  fillRecord(header, 0, piece, heldSize_);
  held_.push_back(Tensor::fromBytes(DType::Uint8, {std::ssize(piece)}, piece));
  heldSize_ += piece.size();
  if (heldSize_ >= std::max<uint64_t>(header.size(), header_.tensorsStart) && isLaidOut(header)) readOutline();
}

void CheckpointStream::readOutline() {
  const uint64_t tensorsStart = header_.tensorsStart;
  requireWhole(uint64_t{header_.outlineStart} + sizeof(uint64_t) <= tensorsStart &&
               tensorsStart + sizeof trailer_ <= header_.fileSize);
  const Bytes held = heldBytes();
  const Bytes head = held.first(tensorsStart - sizeof(uint64_t));
  Checksum checksum;
  checksum.add(head);
  requireWhole(checksum.value() == wordAt(held, head.size()));

  std::vector<StoredTensor> tensors;
  Checkpoint outline = readCheckpointTables(head.subspan(header_.outlineStart), std::nullopt, &tensors);
  const uint64_t room = header_.fileSize - sizeof trailer_ - tensorsStart;
  uint64_t end = 0;
  for (const StoredTensor& stored : tensors) {
    requireWhole(stored.offset >= end && stored.offset <= room && stored.tensor.byteSize() <= room - stored.offset);
    end = stored.offset + stored.tensor.byteSize();
  }
  outline.allowed = allowed_;
  outline.isOutline = true;
  checkpoint_ = std::make_shared<Checkpoint>(std::move(outline));
  tensors_ = std::move(tensors);
}

void CheckpointStream::pour(Bytes piece, TensorSink sink) {
  const uint64_t position = std::exchange(position_, position_ + piece.size());
  const uint64_t trailerStart = header_.fileSize - sizeof trailer_;
  checksum_.add(overlap(piece, position, header_.tensorsStart, trailerStart));
  fillRecord(std::as_writable_bytes(std::span(&trailer_, 1)), trailerStart, piece, position);
  for (; nextTensor_ < tensors_.size(); ++nextTensor_) {
    const StoredTensor& stored = tensors_[nextTensor_];
    const uint64_t start = header_.tensorsStart + stored.offset;
    const uint64_t end = start + stored.tensor.byteSize();
    const Bytes elements = overlap(piece, position, start, end);
    if (!elements.empty()) sink(stored, std::max(position, start) - start, elements);
    if (end > position_) break;
  }
}

void CheckpointStream::readWhole(std::optional<Bytes> sideFile) {
  const Bytes file = heldBytes();
  requireWhole(!isLaidOut(file));
  checkpoint_ = std::make_shared<Checkpoint>(readForeignFile(file, sideFile));
  checkpoint_->allowed = allowed_;
  held_.clear();
}

void CheckpointStream::end(std::optional<Bytes> sideFile) {
  if (checkpoint_) {
    requireWhole(position_ == header_.fileSize);
    const bool isIntact = trailer_.mark == kCheckpointMark && trailer_.checksum == checksum_.value();
    if (!isIntact && !allowed_.has(Mismatch::Checksum)) {
      fail(ErrorCode::InvalidArgument, "The checkpoint is damaged: its tensors do not match its checksum.",
           adviceToAllow(Mismatch::Checksum));
    }
  } else {
    readWhole(sideFile);
  }
  hasEnded_ = true;
}

void CheckpointStream::rewind() {
  require(hasEnded_ || position_ == 0, "The checkpoint's file is still being read.");
  hasEnded_ = false;
  position_ = nextTensor_ = 0;
  checksum_ = {};
}

void CheckpointStream::keepElements(const StoredTensor& stored, uint64_t offset, Bytes elements) {
  stored.tensor.reserved().writeBytes(offset, elements);
}

Checkpoint readCheckpoint(Bytes file, std::optional<Bytes> sideFile) {
  if (!isLaidOut(file)) return readForeignFile(file, sideFile);
  // Checked first, so that a false size in a small file cannot claim gigabytes.
  requireWhole(wordAt(file, offsetof(CheckpointHeader, fileSize)) == file.size());
  CheckpointStream stream;
  const auto keep = [](const StoredTensor& stored, uint64_t offset, Bytes elements) {
    CheckpointStream::keepElements(stored, offset, elements);
  };
  for (size_t start = 0; start < file.size(); start += store::kPieceSize)
    stream.append(overlap(file, 0, start, uint64_t{start} + store::kPieceSize), keep);
  stream.append({}, keep);
  stream.end(std::nullopt);
  stream.checkpoint()->isOutline = false;
  return std::move(*stream.checkpoint());
}

}  // namespace gradlet
