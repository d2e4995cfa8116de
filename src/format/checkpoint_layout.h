// How gradlet lays a checkpoint out, so that it can be written and read in pieces and ONNX Runtime still opens it:
//
//   header | ONNX Runtime's tables | outline | checksum of all this | tensors | trailer
//
// The outline is a checkpoint in the external-data form, whose data file is the section of tensors. ONNX Runtime's
// tables say the same, but point into that section as if it were part of them. Their offsets end at 2 GiB, so a larger
// file has none. The checksums are no properties, because ONNX Runtime would copy those into a file that it saves.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace gradlet {

/// "gradlet1". It stands at both ends, so that damage to one cannot make a file pass for one without checksums.
constexpr uint64_t kCheckpointMark = 0x3174656c64617267;

struct CheckpointHeader {
  /// These two are how any FlatBuffer starts.
  uint32_t rootOffset = 0;
  std::array<char, 4> identifier{'O', 'D', 'T', 'C'};
  uint64_t mark = 0;
  uint32_t outlineStart = 0;
  uint32_t tensorsStart = 0;
  uint64_t fileSize = 0;
};

struct CheckpointTrailer {
  uint64_t mark = 0;
  /// Of the section of tensors.
  uint64_t checksum = 0;
};

constexpr std::string_view kMomentsGroup = "group0";
/// ONNX Runtime reads every group of the optimizer, but uses only the first.
constexpr std::string_view kBestValuesGroup = "gradlet.best";

}  // namespace gradlet
