// Reads .onnx and .ort files, and writes .onnx files.
#pragma once

#include "base/function_ref.h"
#include "format/onnx_reader.h"
#include "format/side_files.h"
#include "store/output_file.h"

namespace gradlet::onnx {

/// Takes a model's file in pieces of any size, and then its side files. It tells the format from the contents,
/// and copies what it keeps. After a failure it is of no more use.
class ModelReader {
 public:
  /// `role`, such as "training model", names the file in errors.
  explicit ModelReader(std::string_view role = "model") : role_(role) {}

  /// Call it before the first bytes.
  void placeTensorsWith(TensorReader::Placer placer) { parsed_.tensors.placeWith(std::move(placer)); }
  void append(Bytes chunk);
  /// Ends the model's own file, and names the side files that are still to be given.
  std::vector<std::string> missingSideFiles();
  void appendToSideFile(std::string_view path, Bytes chunk);
  Model finish();

 private:
  void endFile();
  /// Words the errors of `work` for the user.
  void explaining(FunctionRef<void()> work);

  std::string role_;
  /// Enough to tell what kind of file it is. An .ort file stays whole.
  std::vector<std::byte> start_;
  bool hasEnded_ = false;
  bool hasFailed_ = false;
  OnnxReader onnx_;
  Parsed parsed_;
};

Model readModel(Bytes file, std::string_view role = "model", const SideFiles& sideFiles = {});
/// It leaves the nodes in the file's order.
Model parseOrtModel(Bytes file);

/// One file, which ends at 2 GiB. It reads the model's large tensors only as it is read itself.
store::OutputFile writeModel(const Model& model);
/// The file `name`, and then its external data if the model came with some or is too large without. That is named as
/// transformers.js expects: NAME_data, NAME_data_1 and so on, each of under 2 GB unless one tensor is larger.
std::vector<store::OutputFile> writeModelFiles(const Model& model, const std::string& name);

}  // namespace gradlet::onnx
