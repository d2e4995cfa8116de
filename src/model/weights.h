// Decides what trains by default. Few files say which of their tensors are weights, so where the records of a file
// are silent this goes by how each is read and by what it holds.
#pragma once

#include <unordered_map>

#include "format/node_order.h"
#include "model/defaults.h"

namespace gradlet {

enum class Role : uint8_t {
  // These train.
  Recorded,
  OfLayer,
  Named,
  Unexplained,
  // These do not.
  RunningStatistic,
  Quantized,
  WithoutGradient,
  Constant,
  Scalar,
  Mask,
  Setting,
  Sinusoids,
  Filter,
  Ramp,
  DataStatistic,
  InitialState,
};

inline bool trains(Role role) { return role <= Role::Unexplained; }
/// For users, such as "a layer reads it".
std::string_view reasonFor(Role role);

/// It borrows the model's names.
struct InitializerRoles {
  std::unordered_map<std::string_view, Role> byName;
  /// Those that train.
  onnx::NameSet weights;

  Role of(std::string_view name) const { return byName.at(name); }
};

/// Only what affects `targets` can be a weight.
InitializerRoles findInitializerRoles(const onnx::Model& model, std::span<const std::string> targets,
                                      Defaults defaults = Defaults::Current);

/// Lists in the model's metadata the roles that its export would otherwise no longer show.
void recordRoles(onnx::Model& model);

/// The values from which a gradient could reach `targets`.
onnx::NameSet dataAncestorsOf(const onnx::Model& model, std::span<const std::string> targets);

}  // namespace gradlet
