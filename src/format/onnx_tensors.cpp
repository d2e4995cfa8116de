// The numbers in the `case` labels are the field numbers of onnx.proto.
#include "format/onnx_tensors.h"

#include <algorithm>
#include <charconv>

#include "format/side_files.h"
#include "format/wire_reader.h"

namespace gradlet::onnx {
namespace {

uint64_t sizeInFile(DType type, int64_t count) { return (static_cast<uint64_t>(count) * bitsOf(type) + 7) / 8; }

/// Spreads the packed elements at the start of the tensor's memory over all of it.
void unpackInPlace(const Tensor& tensor) {
  const auto bits = static_cast<int64_t>(bitsOf(tensor.type()));
  if (bits >= 8) return;
  const std::span<uint8_t> bytes = tensor.elements<uint8_t>();
  for (int64_t i = tensor.size(); i-- > 0;) {
    const auto highest = static_cast<uint8_t>(bytes[i * bits / 8] << (8 - bits - i * bits % 8));
    bytes[i] = (isSignedInteger(tensor.type()) ? static_cast<int8_t>(highest) : highest) >> (8 - bits);
  }
}

Tensor tensorFromFile(DType type, Shape shape, Bytes bytes) {
  if (bitsOf(type) >= 8) return Tensor::fromBytes(type, std::move(shape), bytes);
  const uint64_t expected = sizeInFile(type, elementCount(shape));
  require(bytes.size() == expected, type, shape, " takes ", expected, " bytes, but ", bytes.size(), " were found");
  Tensor tensor = Tensor::unfilled(type, std::move(shape));
  std::ranges::copy(bytes, tensor.data());
  unpackInPlace(tensor);
  return tensor;
}

/// Narrow integers and small floats are stored one to a varint, as their bit patterns.
void appendLowBytes(std::vector<std::byte>& raw, const Ints& values, size_t width) {
  for (const int64_t& value : values) {
    const Bytes low = std::as_bytes(std::span(&value, 1)).first(width);
    raw.insert(raw.end(), low.begin(), low.end());
  }
}

/// Where a tensor lies in a side file.
struct ExternalPlace {
  std::string path;
  uint64_t offset = 0;

  void readEntry(Bytes message) {
    std::string key;
    std::string value;
    for (WireReader in(message); in.next();) (in.field() == 1 ? key : value) = in.string();
    if (key == "location") path = value;
    if (key != "offset") return;
    constexpr uint64_t kBeyondAnyFile = uint64_t{1} << 60;
    if (std::from_chars(value.data(), value.data() + value.size(), offset).ec != std::errc() || offset > kBeyondAnyFile)
      fail(ErrorCode::InvalidProtobuf, "the offset '", value, "' into a side file is not a number");
  }
};

}  // namespace

void ExternalTensors::add(std::string_view path, uint64_t offset, const Initializer& tensor) {
  files_[sideFileKey(path)].parts.push_back({offset, tensor});
}

std::vector<std::string> ExternalTensors::missingPaths() const {
  std::vector<std::string> paths;
  for (const auto& [path, file] : files_) {
    if (!file.received) paths.push_back(path);
  }
  return paths;
}

void ExternalTensors::append(std::string_view path, Bytes chunk) {
  const auto found = files_.find(sideFileKey(path));
  if (found == files_.end()) return;
  File& file = found->second;
  const uint64_t start = file.received.value_or(0);
  file.received = start + chunk.size();
  for (const auto& [offset, tensor] : file.parts) {
    const uint64_t begin = std::max(start, offset);
    const uint64_t end = std::min(start + chunk.size(), offset + sizeInFile(tensor.value.type(), tensor.value.size()));
    if (begin < end)
      std::ranges::copy(chunk.subspan(begin - start, end - begin), tensor.value.data() + (begin - offset));
  }
}

void ExternalTensors::finish() {
  for (const auto& [path, file] : files_) {
    for (const auto& [offset, tensor] : file.parts) {
      if (!file.received) {
        fail(ErrorCode::NoSuchFile, "the tensor '", tensor.name, "' is in the side file '", path,
             "', which was not given; pass it in the option externalData");
      }
      const uint64_t size = sizeInFile(tensor.value.type(), tensor.value.size());
      require(offset + size <= *file.received, "the tensor '", tensor.name, "' needs ", size, " bytes at offset ",
              offset, " of the side file '", path, "', which has only ", *file.received);
      unpackInPlace(tensor.value);
    }
  }
  files_.clear();
}

Initializer readTensor(Bytes message, ExternalTensors& external) {
  Initializer tensor;
  Shape shape;
  DType type = DType::Undefined;
  Bytes raw;
  std::vector<std::byte> listed;
  Ints integers;
  bool isExternal = false;
  ExternalPlace place;
  for (WireReader in(message); in.next();) {
    switch (in.field()) {
      case 1: in.appendIntegers(shape); break;
      case 2: type = dtypeFromOnnx(in.integer()); break;
      case 4: in.appendFixed(listed, sizeof(float)); break;
      case 5:
      case 7:
      case 11: in.appendIntegers(integers); break;
      case 8: tensor.name = in.string(); break;
      case 9: raw = in.bytes(); break;
      case 10: in.appendFixed(listed, sizeof(double)); break;
      case 13: place.readEntry(in.bytes()); break;
      case 14: isExternal = in.integer() == 1; break;
      default: break;
    }
  }
  if (type == DType::Undefined || type == DType::String) return tensor;
  appendLowBytes(listed, integers, sizeOf(type));
  try {
    tensor.value = isExternal ? Tensor::unfilled(type, std::move(shape))
                              : tensorFromFile(type, std::move(shape), raw.empty() ? Bytes(listed) : raw);
  } catch (const Error& error) {
    fail(ErrorCode::InvalidProtobuf, "the tensor '", tensor.name, "' is unusable: ", error.what());
  }
  if (isExternal) external.add(place.path, place.offset, tensor);
  return tensor;
}

Initializer readSparseTensor(Bytes message) {
  Initializer values;
  Tensor indices;
  Shape shape;
  ExternalTensors external;
  for (WireReader in(message); in.next();) {
    if (in.field() == 1) values = readTensor(in.bytes(), external);
    if (in.field() == 2) indices = readTensor(in.bytes(), external).value;
    if (in.field() == 3) in.appendIntegers(shape);
  }
  if (!external.missingPaths().empty())
    fail(ErrorCode::NotImplemented, "the sparse tensor '", values.name, "' is in a side file, which is not supported");
  if (!values.value) return values;

  // Each value has its position in the flattened tensor, or one coordinate for each axis.
  const Shape bounds = indices.shape().size() == 2 ? shape : Shape{elementCount(shape)};
  const Ints coordinates = indices.toInts();
  require(indices.size() == values.value.size() * std::ssize(bounds), "the sparse tensor '", values.name,
          "' has the wrong number of indices");
  const Tensor dense(values.value.type(), shape);
  const size_t width = sizeOf(dense.type());
  for (size_t i = 0, next = 0; i < static_cast<size_t>(values.value.size()); ++i) {
    int64_t position = 0;
    for (const int64_t bound : bounds) {
      const int64_t coordinate = coordinates[next++];
      require(coordinate >= 0 && coordinate < bound, "the sparse tensor '", values.name, "' has an index out of range");
      position = position * bound + coordinate;
    }
    std::copy_n(values.value.data() + i * width, width, dense.data() + position * width);
  }
  return {values.name, dense};
}

Tensor packedForFile(const Tensor& tensor) {
  const auto bits = static_cast<int64_t>(bitsOf(tensor.type()));
  if (bits >= 8 || !tensor) return tensor;
  const Tensor packed(DType::Uint8, {static_cast<int64_t>(sizeInFile(tensor.type(), tensor.size()))});
  for (int64_t i = 0; i < tensor.size(); ++i)
    packed.elements<uint8_t>()[i * bits / 8] |= (tensor.elements<uint8_t>()[i] & ((1 << bits) - 1)) << (i * bits % 8);
  return packed;
}

}  // namespace gradlet::onnx
