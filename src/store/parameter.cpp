#include "store/parameter.h"

#include <algorithm>

#include "store/computed.h"
#include "store/output_file.h"

namespace gradlet {

Tensor Parameter::shown() const { return store::converted(value, shownType()); }

void Parameter::prepareFor(const void* elements) {
  if (!isCompact) return;
  // On a GPU this fetches it in one round, and not piece by piece.
  value.data();
  store::OutputFile current("", {shown()});
  const auto* given = static_cast<const std::byte*>(elements);
  for (Bytes piece = current.read(); !piece.empty(); given += piece.size(), piece = current.read()) {
    if (!std::equal(piece.begin(), piece.end(), given)) return widen();
  }
}

void Parameter::assign(const void* elements) {
  prepareFor(elements);
  if (!isCompact) value.copyFrom(elements);
}

void Parameter::widen() {
  const Tensor stored = value;
  value = stored.converted(DType::Float32);
  stored.unload();
  isCompact = false;
}

void widenUnlessCompact(std::span<Parameter> parameters) {
  const auto isWidened = [](const Parameter& parameter) {
    return !parameter.isCompact && parameter.value.type() != DType::Float32;
  };
  std::vector<Tensor> sources;
  for (const Parameter& parameter : parameters) {
    if (isWidened(parameter)) sources.push_back(parameter.value);
  }
  store::load(sources);
  for (Parameter& parameter : parameters) {
    if (isWidened(parameter)) parameter.widen();
  }
}

}  // namespace gradlet
