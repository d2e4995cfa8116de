#include "lower/families.h"

namespace gradlet::lower {

std::span<const OperatorFamily> operatorFamilies() {
  using onnx::kMicrosoftDomain;
  static constexpr OperatorFamily kFamilies[] = {
      {"Arithmetic and logic", "", arithmeticOperators},
      {"Activations", "", activationOperators},
      {"Constants", "", constantOperators},
      {"Random numbers", "", randomOperators},
      {"Shapes", "", shapeOperators},
      {"Slicing and padding", "", slicingOperators},
      {"Gathering and scattering", "", gatheringOperators},
      {"Shapes that depend on data", "", selectionOperators},
      {"Resizing", "", resizeOperators},
      {"Sampling", "", samplingOperators},
      {"Recurrent layers", "", recurrentOperators},
      {"Reductions", "", reductionOperators},
      {"Products, convolution and pooling", "", layerOperators},
      {"Linear algebra", "", algebraOperators},
      {"Attention", "", attentionOperators},
      {"Normalisation and dropout", "", normalizationOperators},
      {"Losses", "", lossOperators},
      {"Quantization", "", quantizationOperators},
      {"Packed codes", "", packingOperators},
      {"Signals", "", signalOperators},
      {"Sequences and optional values", "", sequenceOperators},
      {"Control flow", "", controlOperators},
      {"Pooling gradients", "", poolGradientOperators},
      {"Older losses", "", sparseLegacyOperators},
      {"Tables, as from scikit-learn", "ai.onnx.ml", tabularOperators},
      {"Fused attention", kMicrosoftDomain, ortAttentionOperators},
      {"Quantized weights", kMicrosoftDomain, ortQuantizationOperators},
      {"Fused layers", kMicrosoftDomain, ortFusedOperators},
      {"Training forms", kMicrosoftDomain, ortForwardOperators},
      {"Older losses", kMicrosoftDomain, legacyOperators},
      {"Recurrent layers in training", kMicrosoftDomain, recurrentTrainingOperators},
      {"Gradients", kMicrosoftDomain, gradientOperators},
      {"Optimizers", kMicrosoftDomain, optimizerOperators},
  };
  return kFamilies;
}

const Operator* findOperator(const onnx::Node& node) {
  for (const OperatorFamily& family : operatorFamilies()) {
    if (family.domain != node.domain) continue;
    for (const Operator& candidate : family.operators()) {
      if (candidate.name == node.opType) return &candidate;
    }
  }
  return nullptr;
}

}  // namespace gradlet::lower
