#include "format/file_kind.h"

#include "base/error.h"
#include "format/wire_reader.h"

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

/// A count, then that many messages, each after its length.
bool isTensorSequence(Bytes file) {
  try {
    WireReader in(file);
    for (uint64_t count = in.takeVarint(); count > 0; --count) {
      if (in.take(in.takeVarint()).empty()) return false;
    }
    return !in.next();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

bool isCheckpoint(Bytes file) { return hasAt(file, 4, "ODTC"); }

bool isOrtModel(Bytes file) { return hasAt(file, 4, "ORTM"); }

std::string_view describeFileKind(Bytes file) {
  if (file.empty()) return "empty";
  if (isCheckpoint(file)) return "a checkpoint";
  if (isOrtModel(file)) return "an .ort model";
  if (isTensorSequence(file)) {
    return "a .pbseq file of ONNX Runtime 1.15 or older. Run generate_artifacts again with onnxruntime-training "
           "1.19.2; "
           "to keep trained weights, first export them to a model with the old version and generate from that";
  }
  if (hasAt(file, 0, "version https://git-lfs")) return "a Git LFS pointer (run 'git lfs pull')";
  if (hasAt(file, 0, "PK\x03\x04")) return "a zip archive, such as PyTorch saves";
  if (hasAt(file, 0, "\x80\x02") || hasAt(file, 0, "\x80\x04")) return "a Python pickle, such as PyTorch saves";
  if (hasAt(file, 0, "{\"") || hasAt(file, 0, "{\n")) return "JSON, such as a server's error or a configuration";
  if (hasAt(file, 0, "\x1f\x8b")) return "compressed with gzip";
  if (hasAt(file, 8, "{\"")) return "a safetensors file";
  if (isMarkup(file)) return "an HTML page";
  // ONNX has no signature, but writers begin with field 1, the small IR version.
  if (hasAt(file, 0, "\x08") && file.size() > 2 && file[1] < std::byte{32}) return "an ONNX model";
  return {};
}

}  // namespace gradlet
