#include "format/flat_file.h"

#include <algorithm>

#include "base/error.h"
#include "format/side_files.h"

namespace gradlet {
namespace {

/// Honest files share only names, such as that of a value which many nodes read.
constexpr uint64_t kSharedNameAllowance = 64 << 20;

}  // namespace

FlatFile::FlatFile(Bytes file, FunctionRef<bool(flatbuffers::Verifier&)> isValid, Bytes sideFile)
    : file_(file), sideFile_(sideFile), budget_(kSharedNameAllowance + file.size() + sideFile.size()) {
  require(file.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "it is larger than the format's limit of 2 GiB");
  if (reinterpret_cast<uintptr_t>(file.data()) % alignof(int64_t) != 0) {
    alignedCopy_ = allocateAligned(file.size());
    std::ranges::copy(file, alignedCopy_.get());
    file_ = {alignedCopy_.get(), file.size()};
  }
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(file_.data()), file_.size());
  require(isValid(verifier), "it is cut off or damaged");
}

void FlatFile::spend(uint64_t bytes) {
  require(bytes <= budget_, "it describes far more data than it holds");
  budget_ -= bytes;
}

Tensor FlatFile::read(const stored::Array& array) {
  try {
    const DType type = dtypeFromOnnx(array.element_type());
    Shape shape = read(array.shape());
    Bytes bytes;
    if (array.bytes() != nullptr) bytes = std::as_bytes(std::span(array.bytes()->data(), array.bytes()->size()));
    if (array.side_file_offset() >= 0) {
      bytes = partOfSideFile(sideFile_, array.side_file_offset(),
                             static_cast<uint64_t>(elementCount(shape)) * sizeOf(type));
    }
    spend(bytes.size());
    return Tensor::fromBytes(type, std::move(shape), bytes);
  } catch (const Error& error) {
    fail(error.code(), "the tensor '", read(array.name()), "' is unusable: ", error.what());
  }
}

std::string FlatFile::read(const flatbuffers::String* string) {
  if (string == nullptr) return {};
  spend(string->size());
  return string->str();
}

std::vector<std::string> FlatFile::read(const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>* list) {
  std::vector<std::string> strings;
  forEach(list, [&](const flatbuffers::String& string) {
    spend(sizeof(flatbuffers::uoffset_t));
    strings.push_back(read(&string));
  });
  return strings;
}

}  // namespace gradlet
