// A weight that users can read and change, with what training keeps for it.
#pragma once

#include <string>

#include "base/tensor.h"

namespace gradlet {

struct Parameter {
  std::string name;
  /// In the type that it is stored in. Its elements may be on a GPU only.
  Tensor value;
  bool trainable = false;
  /// The optimizer's state: first and second moment for Adam, velocity for SGD.
  std::vector<Tensor> moments;
  /// Set on a frozen parameter that no longer is as in the model's file, such as a running statistic.
  bool hasChanged = false;
  /// Its value at the best validation loss so far, for early stopping. It is empty, or part of the optimizer's state.
  Tensor bestValue;
  /// Why it is trained or not, for listParameters.
  std::string_view reason;
  /// It is frozen, and still is the file's 16-bit tensor although users see float32. Plans take it for a constant.
  bool isCompact = false;

  /// What users and checkpoints see. The tensor takes no memory until it is read.
  DType shownType() const { return isCompact ? DType::Float32 : value.type(); }
  Tensor shown() const;

  /// These take elements of the shown type. The first widens a compact parameter if they differ from its own, which
  /// changes no number. After it, the second cannot fail on the CPU.
  void prepareFor(const void* elements);
  void assign(const void* elements);
  /// Gives a compact parameter memory of its own, as float32.
  void widen();
};

/// Widens those of a model's parameters that plans will write, or that no kernel reads directly.
void widenUnlessCompact(std::span<Parameter> parameters);

}  // namespace gradlet
