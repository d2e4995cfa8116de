#include "format/wire_reader.h"

#include <algorithm>

#include "base/error.h"

namespace gradlet {

std::optional<WireReader::Header> WireReader::peek(Bytes bytes) {
  WireReader in(bytes);
  const auto canTakeVarint = [&] {
    constexpr size_t kLongestVarint = 10;
    return in.rest_.size() >= kLongestVarint ||
           std::ranges::any_of(in.rest_, [](std::byte byte) { return byte < std::byte{0x80}; });
  };
  if (!canTakeVarint()) return std::nullopt;
  const uint64_t tag = in.takeVarint();
  in.field_ = tag >> 3;
  const auto encoding = static_cast<Encoding>(tag & 7);
  uint64_t payloadSize = encoding == Encoding::Fixed64 ? 8 : 4;
  if (encoding != Encoding::Fixed64 && encoding != Encoding::Fixed32) {
    in.expect(encoding == Encoding::Varint || encoding == Encoding::Delimited);
    if (!canTakeVarint()) return std::nullopt;
    const uint64_t number = in.takeVarint();
    payloadSize = encoding == Encoding::Delimited ? number : 0;
  }
  return Header{in.field_, bytes.size() - in.rest_.size(), payloadSize};
}

bool WireReader::next() {
  if (rest_.empty()) return false;
  const uint64_t tag = takeVarint();
  field_ = tag >> 3;
  encoding_ = static_cast<Encoding>(tag & 7);
  expect(field_ != 0);
  switch (encoding_) {
    case Encoding::Varint: varint_ = takeVarint(); break;
    case Encoding::Fixed64: payload_ = take(8); break;
    case Encoding::Fixed32: payload_ = take(4); break;
    case Encoding::Delimited: payload_ = take(takeVarint()); break;
    default: expect(false);
  }
  return true;
}

int64_t WireReader::integer() const {
  expect(encoding_ == Encoding::Varint);
  return static_cast<int64_t>(varint_);
}

Bytes WireReader::bytes() const {
  expect(encoding_ == Encoding::Delimited);
  return payload_;
}

std::string WireReader::string() const {
  const Bytes letters = bytes();
  return {reinterpret_cast<const char*>(letters.data()), letters.size()};
}

void WireReader::appendIntegers(Ints& values) const {
  if (encoding_ == Encoding::Varint) {
    values.push_back(integer());
    return;
  }
  WireReader packed(bytes());
  while (!packed.rest_.empty()) values.push_back(static_cast<int64_t>(packed.takeVarint()));
}

void WireReader::appendFixed(std::vector<std::byte>& raw, size_t width) const {
  expect(encoding_ != Encoding::Varint && payload_.size() % width == 0);
  raw.insert(raw.end(), payload_.begin(), payload_.end());
}

uint64_t WireReader::takeVarint() {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    expect(shift < 64);
    const auto byte = static_cast<uint64_t>(take(1)[0]);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
}

Bytes WireReader::take(uint64_t count) {
  if (count > rest_.size()) {
    fail(ErrorCode::InvalidProtobuf, "it is cut off or is not an ONNX model (a field needs ", count, " bytes, but ",
         rest_.size(), " remain)");
  }
  const Bytes taken = rest_.first(count);
  rest_ = rest_.subspan(count);
  return taken;
}

void WireReader::expect(bool rightEncoding) const {
  if (!rightEncoding) {
    fail(ErrorCode::InvalidProtobuf, "it is damaged or is not an ONNX model (field ", field_,
         " has the wrong encoding)");
  }
}

}  // namespace gradlet
