#include "format/file_kind.h"

namespace gradlet {
namespace {

bool hasAt(Bytes file, size_t offset, std::string_view signature) {
  const std::string_view contents(reinterpret_cast<const char*>(file.data()), file.size());
  return offset <= contents.size() && contents.substr(offset).starts_with(signature);
}

bool isMarkup(Bytes file) {
  size_t start = hasAt(file, 0, "\xef\xbb\xbf") ? 3 : 0;
  while (hasAt(file, start, " ") || hasAt(file, start, "\n") || hasAt(file, start, "\r")) ++start;
  return hasAt(file, start, "<");
}

}  // namespace

bool isCheckpoint(Bytes file) { return hasAt(file, 4, "ODTC"); }

std::string_view describeFileKind(Bytes file) {
  if (file.empty()) return "empty";
  if (isCheckpoint(file)) return "a checkpoint";
  if (hasAt(file, 4, "ORTM")) return "a model in the .ort format";
  if (hasAt(file, 0, "version https://git-lfs")) return "a Git LFS pointer (run 'git lfs pull')";
  if (hasAt(file, 0, "PK\x03\x04")) return "a zip archive, such as PyTorch saves";
  if (hasAt(file, 0, "\x1f\x8b")) return "compressed with gzip";
  if (hasAt(file, 8, "{\"")) return "a safetensors file";
  if (isMarkup(file)) return "an HTML page";
  return {};
}

}  // namespace gradlet
