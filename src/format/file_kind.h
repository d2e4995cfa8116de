// Recognises the files that people pass by mistake, so that an error can say what was given.
#pragma once

#include <string_view>

#include "base/tensor.h"

namespace gradlet {

bool isCheckpoint(Bytes file);
bool isOrtModel(Bytes file);

/// Such as "an HTML page". Empty if the file is of no kind known here.
std::string_view describeFileKind(Bytes file);

}  // namespace gradlet
