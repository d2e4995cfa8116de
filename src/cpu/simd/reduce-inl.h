// Reductions of dense blocks. The order of the operations depends only on the block's shape.

namespace gradlet::cpu::HWY_NAMESPACE {

template <ScalarOp kOp>
struct Reducer {
  HWY_INLINE static Vector combine(Vector a, Vector b) { return apply<kOp>(a, b, b); }

  HWY_INLINE static Vector identity() {
    if (kOp == ScalarOp::Add || kOp == ScalarOp::Multiply) return splat(kOp == ScalarOp::Add ? 0 : 1);
    return splat(kOp == ScalarOp::Min ? INFINITY : -INFINITY);
  }

  /// Leaves the combination of all lanes in the first.
  HWY_INLINE static Vector acrossLanes(Vector value) {
    if constexpr (kLanes > 8) value = combine(value, hn::SlideDownLanes(kFloats, value, 8));
    if constexpr (kLanes > 4) value = combine(value, hn::SlideDownLanes(kFloats, value, 4));
    value = combine(value, hn::Reverse4(kFloats, value));
    return combine(value, hn::Reverse2(kFloats, value));
  }

  static void eachRow(float* result, const float* values, Index rows, Index columns, bool accumulate) {
    for (Index row = 0; row < rows; ++row, values += columns) {
      // Four chains hide the latency of an addition.
      Vector first = identity();
      Vector second = identity();
      Vector third = identity();
      Vector fourth = identity();
      Index i = 0;
      HWY_UNROLL(1)
      for (; i + 4 * kLanes <= columns; i += 4 * kLanes) {
        first = combine(first, load(values + i));
        second = combine(second, load(values + i + kLanes));
        third = combine(third, load(values + i + 2 * kLanes));
        fourth = combine(fourth, load(values + i + 3 * kLanes));
      }
      HWY_UNROLL(1)
      for (; i + kLanes <= columns; i += kLanes) first = combine(first, load(values + i));
      if (i < columns) second = combine(second, hn::LoadNOr(identity(), kFloats, values + i, columns - i));
      const Vector all = acrossLanes(combine(combine(first, second), combine(third, fourth)));
      result[row] = hn::GetLane(accumulate ? combine(splat(result[row]), all) : all);
    }
  }

  static void eachColumn(float* result, const float* values, Index rows, Index columns, bool accumulate) {
    const float* const end = values + rows * columns;
    const auto reduceStrip = [&]<Index kVectors>(Index first, auto width) HWY_ATTR {
      std::array<Vector, kVectors> all;
      for (Index j = 0; j < kVectors; ++j) all[j] = width.read(values + first + j * kLanes);
      HWY_UNROLL(1)
      for (const float* row = values + columns; row != end; row += columns) {
        for (Index j = 0; j < kVectors; ++j) all[j] = combine(all[j], width.read(row + first + j * kLanes));
      }
      for (Index j = 0; j < kVectors; ++j) {
        float* place = result + first + j * kLanes;
        width.write(accumulate ? combine(width.read(place), all[j]) : all[j], place);
      }
    };
    Index done = 0;
    // Only sums are common enough to earn the code.
    if constexpr (kOp == ScalarOp::Add) {
      HWY_UNROLL(1)
      for (; done + 4 * kLanes <= columns; done += 4 * kLanes) reduceStrip.template operator()<4>(done, FullWidth());
    }
    forEachVector(columns - done,
                  [&](Index i, auto width) HWY_ATTR { reduceStrip.template operator()<1>(done + i, width); });
  }
};

template <class Visit>
HWY_INLINE void withReducer(ScalarOp op, const Visit& visit) {
  switch (op) {
    case ScalarOp::Add: return visit(Reducer<ScalarOp::Add>());
    case ScalarOp::Multiply: return visit(Reducer<ScalarOp::Multiply>());
    case ScalarOp::Min: return visit(Reducer<ScalarOp::Min>());
    default: return visit(Reducer<ScalarOp::Max>());
  }
}

inline void reduceEachRow(ScalarOp op, float* result, const float* values, Index rows, Index columns, bool accumulate) {
  withReducer(op, [&](auto reducer) HWY_ATTR { reducer.eachRow(result, values, rows, columns, accumulate); });
}

inline void reduceEachColumn(ScalarOp op, float* result, const float* values, Index rows, Index columns,
                             bool accumulate) {
  withReducer(op, [&](auto reducer) HWY_ATTR { reducer.eachColumn(result, values, rows, columns, accumulate); });
}

inline bool allWithin(const float* values, Index count, float limit) {
  const Vector limits = splat(limit);
  const Vector sign = constant<-0.0F>();
  auto holds = zero() <= limits;
  forEachVector(count, [&](Index i, auto width)
                           HWY_ATTR { holds = hn::And(holds, hn::AndNot(sign, width.read(values + i)) <= limits); });
  return hn::AllTrue(kFloats, holds);
}

}  // namespace gradlet::cpu::HWY_NAMESPACE
