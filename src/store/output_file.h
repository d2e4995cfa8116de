// A file that the host reads in pieces. Its parts are the weights themselves, wherever they are, and not copies.
#pragma once

#include <string>

#include "base/tensor.h"

namespace gradlet::store {

/// The most that is read from a weight at a time.
constexpr size_t kPieceSize = 1 << 22;

class OutputFile {
 public:
  /// The file is the bytes of `parts`, one after another.
  OutputFile(std::string name, std::vector<Tensor> parts) : name_(std::move(name)), parts_(std::move(parts)) {}

  const std::string& name() const { return name_; }
  const std::vector<Tensor>& parts() const { return parts_; }
  uint64_t size() const;

  /// The next piece, which is good until the one after it is read. It is empty at the end. If this throws, as it does
  /// while a GPU has yet to send the piece, the position stays.
  Bytes read();
  /// Reads the whole file into a vector of uint8.
  Tensor readAll();

 private:
  std::string name_;
  std::vector<Tensor> parts_;
  size_t part_ = 0;
  size_t offset_ = 0;  // within that part
  Tensor piece_;
};

}  // namespace gradlet::store
