// The ABI's access to the state of a training session.
#include "capi/handles.h"

using namespace gradlet;
using namespace gradlet::capi;

namespace {

using Setter = void (TrainingSession::*)(std::span<const std::string>, Feeds);

int setByName(GradletTrainingSession* session, Setter setter, const char* const* names, GradletTensor* const* values, size_t count) {
  return guarded([&] {
    std::vector<std::string> nameList;
    std::vector<TensorView> valueList;
    for (const char* name : arrayOf(names, count, "list of names")) nameList.emplace_back(textOf(name, "name"));
    for (GradletTensor* value : arrayOf(values, count, "list of values")) valueList.push_back(checked(value).tensor.view());
    (checked(session).session.*setter)(nameList, valueList);
  });
}

}  // namespace

int OrtTrainingGetParametersSize(GradletTrainingSession* session, size_t* count, bool trainable_only) {
  return guarded([&] { required(count, "count") = static_cast<size_t>(checked(session).session.flatSize(trainable_only)); });
}

int OrtTrainingCopyParametersToBuffer(GradletTrainingSession* session, GradletTensor* flat, size_t /*count*/, bool trainable_only) {
  return guarded([&] { checked(session).session.copyParametersTo(checked(flat).tensor.view(), trainable_only); });
}

int OrtTrainingCopyParametersFromBuffer(GradletTrainingSession* session, GradletTensor* flat, size_t /*count*/, bool trainable_only) {
  return guarded([&] { checked(session).session.copyParametersFrom(checked(flat).tensor.view(), trainable_only); });
}

int GradletGetParameterCount(GradletTrainingSession* session, size_t* count) {
  return guarded([&] { required(count, "count") = checked(session).session.state().entries().size(); });
}

char* GradletGetParameterName(GradletTrainingSession* session, size_t index, bool* is_trainable) {
  return guardedPointer([&] {
    const Parameter& parameter = *itemAt(checked(session).session.state().entries(), index).parameter;
    if (is_trainable != nullptr) *is_trainable = parameter.trainable;
    return copyForCaller(parameter.name);
  });
}

GradletTensor* GradletGetParameter(GradletTrainingSession* session, const char* name) {
  return guardedPointer([&] { return new GradletTensor(HostTensor::sharing(checked(session).session.parameter(textOf(name, "name")))); });
}

GradletTensor* GradletGetGradient(GradletTrainingSession* session, const char* name) {
  return guardedPointer([&] { return new GradletTensor(HostTensor::sharing(checked(session).session.gradient(textOf(name, "name")))); });
}

int GradletSetParameters(GradletTrainingSession* session, const char* const* names, GradletTensor* const* values, size_t count) {
  return setByName(session, &TrainingSession::setParameters, names, values, count);
}
