// scikit-learn's linear models keep their coefficients in attributes, where they could not be trained.
#pragma once

#include "format/model.h"

namespace gradlet::surgery {

/// Spells each LinearRegressor and LinearClassifier as a Gemm with initializers, and what follows it.
/// The model needs `sortNodes` afterwards.
void expandLinearModels(onnx::Model& model);

}  // namespace gradlet::surgery
