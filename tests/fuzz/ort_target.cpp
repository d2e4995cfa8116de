// Fuzzes .ort files.
#include "format/file_kind.h"
#include "harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const gradlet::Bytes file = gradlet::fuzzing::bytesAt(data, size);
  if (!gradlet::isOrtModel(file)) return -1;
  gradlet::fuzzing::exerciseModel(file);
  return 0;
}
