// Highway includes this file once more for each instruction set, and the -inl.h files with it.
// Those belong to this file alone, so they have no include guards.
#include "cpu/simd/routines.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
#include "cpu/simd/vector-inl.h"
#include "cpu/simd/math-inl.h"
#include "cpu/simd/elementwise-inl.h"
#include "cpu/simd/reduce-inl.h"
#include "cpu/simd/decode-inl.h"
#include "cpu/simd/pack-inl.h"
#include "cpu/simd/product-inl.h"
#include "cpu/simd/matvec-inl.h"
#include "cpu/simd/winograd-inl.h"
#include "cpu/simd/pool-inl.h"
// clang-format on

namespace gradlet::cpu::HWY_NAMESPACE {

const Routines& routines() {
  static const Routines kRoutines{.name = hwy::TargetName(HWY_TARGET),
                                  .lanes = kLanes,
                                  .chunkRows = kChunkRows,
                                  .tileColumns = kTileColumns,
                                  .map = mapLoops(),
                                  .adamDirection = adamDirection,
                                  .random = random,
                                  .copy = copy,
                                  .allWithin = allWithin,
                                  .widen = widen,
                                  .rescale = rescale,
                                  .reduceEachRow = reduceEachRow,
                                  .reduceEachColumn = reduceEachColumn,
                                  .pack = pack,
                                  .multiplyPanels = multiplyPanels,
                                  .multiplyInPlace = multiplyInPlace,
                                  .multiplyChannels = multiplyChannels,
                                  .dotLines = dotLines,
                                  .addScaledRuns = addScaledRuns,
                                  .dotPacked = dotPacked,
                                  .winograd = winograd,
                                  .maxPool = maxPool,
                                  .maxPoolGrad = maxPoolGrad};
  return kRoutines;
}

}  // namespace gradlet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradlet::cpu {

HWY_EXPORT(routines);

const Routines& bestRoutines() { return HWY_DYNAMIC_DISPATCH(routines)(); }

}  // namespace gradlet::cpu
#endif
