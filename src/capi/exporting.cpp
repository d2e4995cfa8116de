// The ABI's exports, and the files that hosts read in pieces.
#include "capi/handles.h"
#include "training/adapter_files.h"

using namespace gradlet;
using namespace gradlet::capi;

namespace {

onnx::Model exportedModel(GradletTrainingSession* session, const char* const* outputNames, size_t count) {
  return checked(session).session.exportForInference(stringsOf(outputNames, count));
}

store::OutputFile& fileAt(GradletFiles* files, size_t index) {
  itemAt(checked(files).files, index);
  return files->files[index];
}

}  // namespace

GradletTensor** GradletExportModelParts(GradletTrainingSession* session, const char* const* output_names, size_t count,
                                        size_t* part_count) {
  return guardedPointer([&] {
    const store::OutputFile file = onnx::writeModel(exportedModel(session, output_names, count));
    std::vector<std::unique_ptr<GradletTensor>> parts;
    for (const Tensor& part : file.parts())
      parts.push_back(std::make_unique<GradletTensor>(HostTensor::sharing(part.asBytes())));
    required(part_count, "count") = parts.size();
    auto* handles = static_cast<GradletTensor**>(allocateForCaller(parts.size() * sizeof(GradletTensor*)));
    for (size_t i = 0; i < parts.size(); ++i) handles[i] = parts[i].release();
    return handles;
  });
}

GradletTensor* GradletExportModel(GradletTrainingSession* session, const char* const* output_names, size_t count) {
  return guardedPointer([&] {
    return new GradletTensor(
        HostTensor::sharing(onnx::writeModel(exportedModel(session, output_names, count)).readAll()));
  });
}

GradletFiles* GradletExportFiles(GradletTrainingSession* session, const char* name, bool keeps_external_data,
                                 const char* const* output_names, size_t count) {
  return guardedPointer([&] {
    onnx::Model model = exportedModel(session, output_names, count);
    model.hasExternalData = model.hasExternalData && keeps_external_data;
    return new GradletFiles(name == nullptr ? std::vector{onnx::writeModel(model)}
                                            : onnx::writeModelFiles(model, name));
  });
}

GradletFiles* GradletExportAdapter(GradletTrainingSession* session) {
  return guardedPointer([&] { return new GradletFiles(exportAdapter(checked(session).session)); });
}

int GradletLoadAdapter(GradletTrainingSession* session, const void* config, size_t config_length, const void* weights,
                       size_t weights_length) {
  return guarded(
      [&] { loadAdapter(checked(session).session, fileOf(config, config_length), fileOf(weights, weights_length)); });
}

GradletTensor* GradletGetFileNames(GradletFiles* files) {
  return guardedPointer([&] {
    std::vector<std::string> names;
    for (const store::OutputFile& file : checked(files).files) names.push_back(file.name());
    return new GradletTensor(HostTensor::listing(std::move(names)));
  });
}

int GradletGetFileSize(GradletFiles* files, size_t index, uint64_t* size) {
  return guarded([&] { required(size, "size") = fileAt(files, index).size(); });
}

int GradletReadFile(GradletFiles* files, size_t index, const void** data, size_t* length) {
  return guarded([&] {
    const void*& start = required(data, "place for the data");
    size_t& size = required(length, "length");
    const Bytes piece = fileAt(files, index).read();
    start = piece.data();
    size = piece.size();
  });
}

void GradletReleaseFiles(GradletFiles* files) { release(files); }
