// Fuzzes .onnx files, with the help of mutations.cpp.
#include "harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const gradlet::Bytes file = gradlet::fuzzing::bytesAt(data, size);
  gradlet::fuzzing::exerciseModel(file);
  return 0;
}
