// The ABI's access to the state of a training session.
#include "base/json.h"
#include "capi/handles.h"

using namespace gradlet;
using namespace gradlet::capi;

namespace {

Property propertyOf(const HostTensor& tensor) {
  const bool isSingle = elementCount(tensor.shape) == 1;
  if (isSingle && tensor.type == DType::String) return tensor.strings[0];
  if (isSingle && tensor.type == DType::Int64) return *static_cast<const int64_t*>(tensor.data);
  require(isSingle && tensor.type == DType::Float32, "A property must be one int64, float32 or string, not ",
          tensor.type, tensor.shape, ".");
  return *static_cast<const float*>(tensor.data);
}

HostTensor tensorOf(const Property& property) {
  if (const auto* integer = std::get_if<int64_t>(&property))
    return HostTensor::sharing(Tensor::fromInts({*integer}).reshaped({}));
  if (const auto* real = std::get_if<float>(&property))
    return HostTensor::sharing(Tensor::scalar(DType::Float32, *real));
  return {.type = DType::String, .strings = {std::get<std::string>(property)}};
}

using Setter = void (TrainingSession::*)(std::span<const std::string>, Feeds);

int setByName(GradletTrainingSession* session, Setter setter, const char* const* names, GradletTensor* const* values,
              size_t count) {
  return guarded([&] {
    std::vector<TensorView> valueList;
    for (GradletTensor* value : arrayOf(values, count, "list of values"))
      valueList.push_back(checked(value).tensor.view());
    (checked(session).session.*setter)(stringsOf(names, count), valueList);
  });
}

}  // namespace

int OrtTrainingGetParametersSize(GradletTrainingSession* session, size_t* count, bool trainable_only) {
  return guarded(
      [&] { required(count, "count") = static_cast<size_t>(checked(session).session.flatSize(trainable_only)); });
}

int OrtTrainingCopyParametersToBuffer(GradletTrainingSession* session, GradletTensor* flat, size_t /*count*/,
                                      bool trainable_only) {
  return guarded([&] { checked(session).session.copyParametersTo(checked(flat).tensor.view(), trainable_only); });
}

int OrtTrainingCopyParametersFromBuffer(GradletTrainingSession* session, GradletTensor* flat, size_t /*count*/,
                                        bool trainable_only) {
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

char* GradletListParameters(GradletTrainingSession* session) {
  return guardedPointer([&] {
    const TrainingState& state = checked(session).session.state();
    Json list = Json::array();
    for (const TrainingState::Entry& entry : state.entries()) {
      const Parameter& parameter = *entry.parameter;
      list.add(Json::object({{"name", parameter.name},
                             {"type", parameter.shownType()},
                             {"dims", Json::array(parameter.value.shape())},
                             {"trainable", parameter.trainable},
                             {"reason", parameter.reason.empty() ? "the artifacts say so" : parameter.reason},
                             {"statistic", state.isTrackedStatistic(entry)}}));
    }
    return copyForCaller(list.text());
  });
}

GradletTensor* GradletGetParameter(GradletTrainingSession* session, const char* name) {
  return guardedPointer(
      [&] { return new GradletTensor(HostTensor::sharing(checked(session).session.parameter(textOf(name, "name")))); });
}

GradletTensor* GradletGetGradient(GradletTrainingSession* session, const char* name) {
  return guardedPointer(
      [&] { return new GradletTensor(HostTensor::sharing(checked(session).session.gradient(textOf(name, "name")))); });
}

int GradletSetParameters(GradletTrainingSession* session, const char* const* names, GradletTensor* const* values,
                         size_t count) {
  return setByName(session, &TrainingSession::setParameters, names, values, count);
}

int GradletSetGradients(GradletTrainingSession* session, const char* const* names, GradletTensor* const* values,
                        size_t count) {
  return setByName(session, &TrainingSession::setGradients, names, values, count);
}

int GradletGetLearningRate(GradletTrainingSession* session, double* rate) {
  return guarded([&] { required(rate, "rate") = checked(session).session.state().scheduledLearningRate(); });
}

int GradletSetLearningRate(GradletTrainingSession* session, double rate) {
  return guarded([&] { checked(session).session.state().setBaseLearningRate(rate); });
}

int GradletSetSchedule(GradletTrainingSession* session, GradletOptions* options) {
  return guarded(
      [&] { checked(session).session.setSchedule(Schedule::parse(Option(checked(options).tree)["schedule"])); });
}

int GradletSetProximalTerm(GradletTrainingSession* session, double strength) {
  return guarded([&] { checked(session).session.setProximalTerm(strength); });
}

int GradletSetProperty(GradletTrainingSession* session, const char* name, GradletTensor* value) {
  return guarded(
      [&] { checked(session).session.setProperty(textOf(name, "name"), propertyOf(checked(value).tensor)); });
}

int GradletGetProperty(GradletTrainingSession* session, const char* name, GradletTensor** value) {
  return guarded([&] {
    GradletTensor*& result = required(value, "place for the value");
    const auto& properties = checked(session).session.state().checkpoint().properties;
    const auto found = properties.find(textOf(name, "name"));
    result = found == properties.end() ? nullptr : new GradletTensor(tensorOf(found->second));
  });
}
