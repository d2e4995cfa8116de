// The numbers in the `case` labels are the field numbers of onnx.proto.
#include "format/onnx_tensors.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "format/side_files.h"
#include "format/wire_reader.h"

namespace gradlet::onnx {
namespace {

/// Narrow integers and small floats are stored one to a varint, as their bit patterns.
void appendLowBytes(std::vector<std::byte>& raw, const Ints& values, size_t width) {
  for (const int64_t& value : values) {
    const Bytes low = std::as_bytes(std::span(&value, 1)).first(width);
    raw.insert(raw.end(), low.begin(), low.end());
  }
}

uint64_t parseByteCount(std::string_view key, std::string_view value) {
  constexpr uint64_t kBeyondAnyFile = uint64_t{1} << 60;
  uint64_t count = 0;
  if (std::from_chars(value.data(), value.data() + value.size(), count).ec != std::errc() || count > kBeyondAnyFile)
    fail(ErrorCode::InvalidProtobuf, "the ", key, " '", value, "' into a side file is not a number");
  return count;
}

/// The fields of a TensorProto.
struct TensorFields {
  std::string name;
  Shape shape;
  DType type = DType::Undefined;
  Bytes raw;
  std::vector<std::byte> listed;
  bool isExternal = false;
  std::string path;
  uint64_t offset = 0;
  /// 0 if the model does not say.
  uint64_t length = 0;

  explicit TensorFields(Bytes message) {
    Ints integers;
    for (WireReader in(message); in.next();) {
      switch (in.field()) {
        case 1: in.appendIntegers(shape); break;
        case 2: type = dtypeFromOnnx(in.integer()); break;
        case 4: in.appendFixed(listed, sizeof(float)); break;
        case 5:
        case 7:
        case 11: in.appendIntegers(integers); break;
        case 8: name = in.string(); break;
        case 9: raw = in.bytes(); break;
        case 10: in.appendFixed(listed, sizeof(double)); break;
        case 13: readExternalEntry(in.bytes()); break;
        case 14: isExternal = in.integer() == 1; break;
        default: break;
      }
    }
    appendLowBytes(listed, integers, sizeOf(type));
  }

  void readExternalEntry(Bytes message) {
    std::string key;
    std::string value;
    for (WireReader in(message); in.next();) (in.field() == 1 ? key : value) = in.string();
    if (key == "location") path = value;
    if (key == "offset") offset = parseByteCount(key, value);
    if (key == "length") length = parseByteCount(key, value);
  }

  bool hasNumbers() const { return type != DType::Undefined && type != DType::String; }

  /// It takes no memory yet, so that a false shape in a small file cannot claim gigabytes.
  Tensor describe(std::optional<uint64_t> found) const {
    try {
      requireRank(shape.size());
      const uint64_t expected = (static_cast<uint64_t>(elementCount(shape)) * bitsOf(type) + 7) / 8;
      require(found.value_or(expected) == expected, type, shape, " takes ", expected, " bytes, but ", found.value_or(0),
              isExternal ? " are set aside for it in its side file" : " were found");
      return Tensor::deferredAsInFile(type, shape);
    } catch (const Error& error) {
      fail(ErrorCode::InvalidProtobuf, "the tensor '", name, "' is unusable: ", error.what());
    }
  }
};

/// Servers answer for a missing file with a page or a message. Numbers all but never look like one.
bool looksLikeText(Bytes start) {
  constexpr size_t kPlainStart = 12;
  if (start.size() >= 3 && start[0] == std::byte{0xef} && start[1] == std::byte{0xbb}) start = start.subspan(3);
  for (size_t i = 0; i < start.size(); ++i) {
    const auto letter = static_cast<uint8_t>(start[i]);
    const bool isSpace = letter == '\t' || letter == '\n' || letter == '\r';
    if ((letter < ' ' && !isSpace) || (letter > '~' && i < kPlainStart)) return false;
  }
  return start.size() >= kPlainStart;
}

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
  constexpr size_t kKeptStart = 256;
  const Bytes kept = chunk.first(std::min(chunk.size(), kKeptStart - file.start.size()));
  file.start.insert(file.start.end(), kept.begin(), kept.end());
  for (const auto& [offset, tensor] : file.parts) {
    const uint64_t begin = std::max(start, offset);
    const uint64_t end = std::min(start + chunk.size(), offset + tensor.value.byteSize());
    if (begin < end) tensor.value.writeBytes(begin - offset, chunk.subspan(begin - start, end - begin));
  }
}

void ExternalTensors::finish() {
  for (const auto& [path, file] : files_) {
    if (!file.received) {
      fail(ErrorCode::NoSuchFile, "the tensor '", file.parts[0].tensor.name, "' is in the side file '", path,
           "', which was not given; pass it in the option externalData");
    }
    const uint64_t received = *file.received;
    uint64_t declared = 0;
    for (const auto& [offset, tensor] : file.parts) {
      const uint64_t size = tensor.value.byteSize();
      require(offset + size <= received, "the tensor '", tensor.name, "' needs ", size, " bytes at offset ", offset,
              " of the side file '", path, "', which has only ", received);
      declared = std::max(declared, offset + size);
    }
    // Several models may share one file, so more bytes alone are no fault.
    require(received == declared || !looksLikeText(file.start), "the side file '", path, "' should hold ", declared,
            " bytes of weights, but it is ", received, " bytes of text, such as an HTML page or a server's error");
  }
  files_.clear();
}

Tensor TensorReader::makeRoom(const Tensor& described) const {
  if (placer_) placer_(described);
  return described.backing() != nullptr ? described : described.reserved();
}

Tensor TensorReader::beginElements(Bytes fields, uint64_t size) {
  const TensorFields known(fields);
  uint64_t bits = bitsOf(known.type);
  for (const int64_t length : known.shape) bits *= length;
  if (!known.hasNumbers() || (bits + 7) / 8 != size) return {};
  return begun_ = makeRoom(known.describe(size));
}

Initializer TensorReader::read(Bytes message) {
  const TensorFields fields(message);
  Initializer tensor{fields.name, std::exchange(begun_, {})};
  const Bytes elements = fields.raw.empty() ? Bytes(fields.listed) : fields.raw;
  if (tensor.value) {
    if (tensor.value.type() != fields.type || tensor.value.shape() != fields.shape || !elements.empty())
      fail(ErrorCode::InvalidProtobuf, "the tensor '", fields.name, "' is described again after its elements");
  } else if (!fields.hasNumbers()) {
    tensor.encoded.assign(reinterpret_cast<const char*>(message.data()), message.size());
  } else if (fields.isExternal) {
    tensor.value = makeRoom(fields.describe(fields.length > 0 ? std::optional(fields.length) : std::nullopt));
    external_.add(fields.path, fields.offset, tensor);
  } else {
    tensor.value = makeRoom(fields.describe(elements.size()));
    tensor.value.writeBytes(0, elements);
  }
  return tensor;
}

Initializer readSparseTensor(Bytes message) {
  Initializer values;
  Tensor indices;
  Shape shape;
  TensorReader tensors;
  for (WireReader in(message); in.next();) {
    if (in.field() == 1) values = tensors.read(in.bytes());
    if (in.field() == 2) indices = tensors.read(in.bytes()).value;
    if (in.field() == 3) in.appendIntegers(shape);
  }
  if (!tensors.external().isEmpty())
    fail(ErrorCode::NotImplemented, "the sparse tensor '", values.name, "' is in a side file, which is not supported");
  if (!values.value) return {values.name};
  values.value = values.value.converted(values.value.type());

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
  if (bits >= 8 || !tensor || tensor.isPacked()) return tensor;
  const Tensor packed(DType::Uint8, {(tensor.size() * bits + 7) / 8});
  for (int64_t i = 0; i < tensor.size(); ++i)
    packed.elements<uint8_t>()[i * bits / 8] |= (tensor.elements<uint8_t>()[i] & ((1 << bits) - 1)) << (i * bits % 8);
  return packed;
}

}  // namespace gradlet::onnx
