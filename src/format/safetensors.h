// Hugging Face's .safetensors files: the length of a JSON header, that header, and the tensors' bytes.
#pragma once

#include <map>
#include <string>

#include "store/output_file.h"

namespace gradlet {

using NamedTensors = std::map<std::string, Tensor>;

/// Reads tensors of float types, and copies them.
NamedTensors readSafetensors(Bytes file);
/// The tensors are float32, and the file shows their memory.
store::OutputFile layOutSafetensors(std::string fileName, const NamedTensors& tensors);

/// Its bytes, as a vector of uint8.
Tensor tensorOfText(std::string_view contents);

}  // namespace gradlet
