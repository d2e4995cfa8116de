// The ABI's models: reading them, and asking about them.
#include "capi/handles.h"
#include "model/inspection.h"
#include "surgery/own_weights.h"
#include "training/loss_models.h"

using namespace gradlet;
using namespace gradlet::capi;

onnx::ModelReader& GradletModel::reader() {
  require(stage_ == Stage::Reading, "This model has been read already.");
  return reader_;
}

const onnx::Model& GradletModel::contents() {
  require(stage_ != Stage::Taken, "A session has taken this model's weights. Load the model again.");
  if (stage_ == Stage::Reading) {
    model_ = reader_.finish();
    stage_ = Stage::Read;
  }
  return model_;
}

const onnx::Model& GradletModel::forTraining() {
  contents();
  if (stage_ == Stage::Read) {
    // It works on a copy, since it starts again if it has to wait for a weight that is on a GPU.
    onnx::Model separated = model_;
    surgery::separateWeights(separated);
    model_ = std::move(separated);
  }
  stage_ = Stage::Separated;
  return model_;
}

void GradletModel::giveUpWeights() {
  model_ = {};
  stage_ = Stage::Taken;
}

GradletModel* GradletCreateModel(void) {
  return guardedPointer([] { return new GradletModel(); });
}

int GradletAppendToModel(GradletModel* model, const char* side_path, const void* data, size_t length) {
  return guarded([&] {
    onnx::ModelReader& reader = checked(model).reader();
    if (side_path == nullptr) return reader.append(fileOf(data, length));
    reader.appendToSideFile(side_path, fileOf(data, length));
  });
}

GradletTensor* GradletGetMissingSideFiles(GradletModel* model) {
  return guardedPointer(
      [&] { return new GradletTensor(HostTensor::listing(checked(model).reader().missingSideFiles())); });
}

int GradletCheckSidePath(const char* path) {
  return guarded([&] { requireInsideFolder(textOf(path, "path")); });
}

GradletModel* GradletLoadModel(const void* data, size_t length, GradletSessionOptions* options) {
  return guardedPointer([&] {
    auto model = std::make_unique<GradletModel>();
    model->reader().append(fileOf(data, length));
    for (const auto& [path, file] : options == nullptr ? SideFiles() : checked(options).sideFiles)
      model->reader().appendToSideFile(path, file);
    model->contents();
    return model.release();
  });
}

char* GradletInspectModel(GradletModel* model) {
  return guardedPointer([&] { return copyForCaller(inspectModel(checked(model).forTraining())); });
}

GradletTensor* GradletGetPatternNames(GradletModel* model, GradletOptions* options) {
  return guardedPointer([&] {
    const onnx::Model& contents = checked(model).forTraining();
    std::vector<std::string> names = patternNamesOf(contents);
    if (options != nullptr) {
      for (const std::string& name : addedTensorNames(contents, checked(options).tree)) names.push_back(name);
    }
    return new GradletTensor(HostTensor::listing(std::move(names)));
  });
}

int GradletSetModelOption(GradletOptions* options, const char* key, GradletModel* model) {
  return guarded([&] {
    const Attachment contents = std::make_shared<onnx::Model>(checked(model).forTraining());
    checked(options).tree[std::string(textOf(key, "key"))] = contents;
  });
}

void GradletReleaseModel(GradletModel* model) { release(model); }
