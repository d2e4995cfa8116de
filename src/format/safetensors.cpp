#include "format/safetensors.h"

#include <array>
#include <cstring>

#include "base/error.h"
#include "base/json.h"
#include "base/option_tree.h"

namespace gradlet {
namespace {

constexpr std::string_view kTypeKey = ".dtype";

Tensor readTensor(const Option& entry, Bytes data) {
  constexpr std::array kTypes{DType::Float32, DType::Float16, DType::Bfloat16, DType::Float64};
  const DType type = kTypes[entry["dtype"].choice({"F32", "F16", "BF16", "F64"})];
  Shape shape;
  auto size = static_cast<double>(sizeOf(type));
  for (const Option& dimension : entry["shape"].items())
    size *= static_cast<double>(shape.emplace_back(dimension.integer(0, 0)));
  const auto begin = static_cast<uint64_t>(entry["data_offsets.0"].integer(0, 0));
  const auto end = static_cast<uint64_t>(entry["data_offsets.1"].integer(0, 0));
  require(end <= data.size(), "It is cut short: the tensor '", entry.key(), "' ends at byte ", end, " of ", data.size(),
          ".");
  require(begin <= end && static_cast<double>(end - begin) == size, "The tensor '", entry.key(), "' is ", type, shape,
          ", which its bytes from ", begin, " to ", end, " do not fit.");
  return Tensor::fromBytes(type, std::move(shape), data.subspan(begin, end - begin));
}

}  // namespace

NamedTensors readSafetensors(Bytes file) {
  uint64_t length = 0;
  require(file.size() > sizeof length && static_cast<char>(file[sizeof length]) == '{',
          "It is not a safetensors file.");
  std::memcpy(&length, file.data(), sizeof length);
  file = file.subspan(sizeof length);
  require(length <= file.size(), "It is cut short, or is not a safetensors file: its header does not fit in it.");
  const OptionTree header = parseOptionTree({reinterpret_cast<const char*>(file.data()), static_cast<size_t>(length)});
  NamedTensors tensors;
  for (const auto& [key, value] : header) {
    if (!key.ends_with(kTypeKey) || key.starts_with("__metadata__.")) continue;
    const std::string name = key.substr(0, key.size() - kTypeKey.size());
    tensors[name] = readTensor(Option(header, name), file.subspan(length));
  }
  return tensors;
}

store::OutputFile layOutSafetensors(std::string fileName, const NamedTensors& tensors) {
  Json header = Json::object({{"__metadata__", Json::object({{"format", "pt"}})}});
  std::vector<Tensor> parts(2);
  uint64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const Json offsets = Json::array().add(offset).add(offset + tensor.byteSize());
    header.add(name,
               Json::object({{"dtype", "F32"}, {"shape", Json::array(tensor.shape())}, {"data_offsets", offsets}}));
    offset += tensor.byteSize();
    parts.push_back(tensor);
  }
  // Spaces after the header align the tensors, for readers that map the file.
  std::string padded = header.text();
  padded.resize(roundUp(padded.size(), sizeof offset), ' ');
  parts[0] = Tensor::fromInts({std::ssize(padded)});
  parts[1] = tensorOfText(padded);
  return {std::move(fileName), std::move(parts)};
}

Tensor tensorOfText(std::string_view contents) {
  return Tensor::fromBytes(DType::Uint8, {std::ssize(contents)}, std::as_bytes(std::span(contents)));
}

}  // namespace gradlet
