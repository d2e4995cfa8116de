// 3 x 3 convolutions of stride 1 with 16 multiplications for every 36. The products are plain matrix products.
#pragma once

#include "ir/convolution.h"

namespace gradlet::ir {

/// Whether the saving outweighs the transforms, for channels-last `padded` and that many filters.
bool suitsWinograd(Value padded, int64_t filterCount, const Windows& windows);

/// `filters` are [1, 3, 3, C, F]. The result is channels-last.
Value winogradConvolution(Value padded, Value filters);
/// The gradient of those filters, as [F * C, 9], from the channels-last gradient of the result.
Value winogradFilterGradient(Value padded, Value gradient);

}  // namespace gradlet::ir
