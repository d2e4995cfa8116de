// Reads the fields of one protobuf message. Every read is checked against the message's end.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace gradlet {

class WireReader {
 public:
  explicit WireReader(Bytes message) : rest_(message) {}

  struct Header {
    uint64_t field = 0;
    uint64_t size = 0;  // of the tag, with any length or varint after it
    uint64_t payloadSize = 0;
  };

  /// Empty if `bytes` end within the header of their first field.
  static std::optional<Header> peek(Bytes bytes);

  /// Moves to the next field; false at the end.
  bool next();
  uint64_t field() const { return field_; }

  int64_t integer() const;
  Bytes bytes() const;
  std::string string() const;

  // A repeated field may come one value at a time or packed.
  void appendIntegers(Ints& values) const;
  void appendFixed(std::vector<std::byte>& raw, size_t width) const;

  // For bytes that are not in fields.
  uint64_t takeVarint();
  Bytes take(uint64_t count);

 private:
  enum class Encoding : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

  void expect(bool rightEncoding) const;

  Bytes rest_;
  uint64_t field_ = 0;
  Encoding encoding_ = Encoding::Varint;
  uint64_t varint_ = 0;
  Bytes payload_;
};

}  // namespace gradlet
