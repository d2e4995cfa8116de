// Fuzzes the command's reader of .npz files. A checksum guards the arrays in an archive, so bare .npy files go in too.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "gradlet/gradlet.h"
#include "npy.h"
#include "npz.h"
#include "text.h"

using namespace gradlet::cli;

namespace {

void exercise(const Array& array) {
  const size_t count = elementCount(array.shape);
  if (count * numberType(array.type).width != array.bytes.size()) std::abort();
  for (const NumberType& target : numberTypes()) {
    if (target.type == GRADLET_FLOAT16 || findMisfit(array, target.type)) continue;
    std::vector<std::byte> converted(count * target.width);
    convert(array, 0, count, target.type, converted.data());
  }
}

/// An error is the right answer to most of these files.
template <class Work>
void attempt(const Work& work) {
  try {
    work();
  } catch (const std::runtime_error& error) {
    printable(error.what());
  }
}

void exerciseArray(std::span<const std::byte> file) {
  exercise(readNpy(file.size(), [&](std::span<std::byte> buffer) {
    if (buffer.size() > file.size()) std::abort();
    std::ranges::copy(file.first(buffer.size()), buffer.begin());
    file = file.subspan(buffer.size());
  }));
}

void exerciseArchive(std::span<const std::byte> file) {
  static const int kMemoryFile = memfd_create("npz", 0);
  if (ftruncate(kMemoryFile, 0) != 0 || pwrite(kMemoryFile, file.data(), file.size(), 0) != std::ssize(file))
    std::abort();
  const NpzFile archive(text("/proc/self/fd/", kMemoryFile));
  for (const std::string& name : archive.arrayNames()) attempt([&] { exercise(archive.read(name)); });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const bool isArray = std::string_view(reinterpret_cast<const char*>(data), size).starts_with(kNpySignature);
  attempt([&] { (isArray ? exerciseArray : exerciseArchive)(std::as_bytes(std::span(data, size))); });
  return 0;
}
