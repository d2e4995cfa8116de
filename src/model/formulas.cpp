#include "model/formulas.h"

#include <algorithm>
#include <cmath>

#include "base/function_ref.h"
#include "surgery/own_weights.h"

namespace gradlet {
namespace {

/// No more lines of a tensor than this are looked at, so a large one costs no more than a small one.
constexpr int64_t kMostLines = 64;

double square(double x) { return x * x; }

/// How well samples obey x[k - 1] + x[k + 1] = factor * x[k], as those of any wave do with twice its frequency's
/// cosine.
struct WaveFit {
  double factor = 0;
  double misfit = 0;
  double variation = 0;
};

WaveFit fitWave(const Tensor& value, int64_t first, int64_t stride, int64_t count) {
  const auto x = [&](int64_t k) { return value.number(first + k * stride); };
  double product = 0;
  double energy = 0;
  for (int64_t k = 1; k + 1 < count; ++k) {
    product += (x(k - 1) + x(k + 1)) * x(k);
    energy += square(x(k));
  }
  WaveFit fit{.factor = energy > 0 ? std::clamp(product / energy, -2.0, 2.0) : 0};
  for (int64_t k = 1; k + 1 < count; ++k) {
    fit.misfit += square(x(k - 1) + x(k + 1) - fit.factor * x(k));
    fit.variation += square(x(k + 1) - x(k));
  }
  return fit;
}

/// Looks at a few elements of each line along `axis`, from `start` in steps of `step`.
bool hasWavesAlong(const Tensor& value, int64_t axis, int64_t start, int64_t step) {
  const int64_t length = value.shape()[axis];
  const int64_t inner = elementCount(value.shape(), axis + 1, std::ssize(value.shape()));
  const int64_t count = std::min<int64_t>(divideRoundingUp(length - start, step), 5);
  const int64_t lines = value.size() / length;
  if (count < 4 || lines < 4) return false;
  WaveFit total;
  double least = 2;
  double most = -2;
  // The stride is odd, so that it meets both kinds of line where sines and cosines alternate.
  for (int64_t line = 0; line < lines; line += lines / kMostLines | 1) {
    const WaveFit fit = fitWave(value, (line / inner * length + start) * inner + line % inner, step * inner, count);
    total.misfit += fit.misfit;
    total.variation += fit.variation;
    if (fit.variation == 0) continue;
    least = std::min(least, fit.factor);
    most = std::max(most, fit.factor);
  }
  // One frequency in every line is how people fill weights by hand.
  return total.misfit < (isShortFloat(value.type()) ? 1e-4 : 1e-6) * total.variation && most - least > 0.1;
}

/// A table of waves starts with position 0, whose numbers repeat, or with a window or a wave. Knowing that spares
/// reading far into a large weight, which may be on a GPU.
bool startsAsNoise(const Tensor& value) {
  constexpr int64_t kCount = 32;
  int64_t repeats = 0;
  for (int64_t i = 2; i < kCount; ++i) repeats += std::abs(value.number(i) - value.number(i - 2)) < 1e-7 ? 1 : 0;
  const WaveFit fit = fitWave(value, 0, 1, kCount);
  return repeats < 4 && fit.misfit > 0.05 * fit.variation;
}

/// Element i is compared with element `end` - i.
bool isMirrored(const Tensor& value, int64_t length, int64_t end) {
  for (int64_t line = 0; line < std::min(value.size() / length, kMostLines); ++line) {
    double sums = 0;
    double differences = 0;
    for (int64_t i = 1; i < length; ++i) {
      const double left = value.number(line * length + i);
      const double right = value.number(line * length + end - i);
      sums += square(left + right);
      differences += square(left - right);
    }
    if (!(std::min(sums, differences) <= 1e-6 * std::max(sums, differences) + 1e-16)) return false;
  }
  return true;
}

/// Whether there are several lines, and both ends of each are next to nothing.
bool areTapered(const Tensor& value, int64_t length) {
  const int64_t lines = std::min(value.size() / length, kMostLines);
  for (int64_t line = 0; line < lines; ++line) {
    const auto sizeAt = [&](int64_t i) { return std::abs(value.number(line * length + i)); };
    double peak = 0;
    for (int64_t i = 0; i < length; ++i) peak = std::max(peak, sizeAt(i));
    if (!(std::max(sizeAt(0), sizeAt(length - 1)) <= 0.01 * peak)) return false;
  }
  return lines >= 4;
}

/// Whether the elements differ, and each is what `expected` gives for its index.
bool follows(const Tensor& value, FunctionRef<double(int64_t)> expected) {
  for (int64_t i = 0; i < value.size(); ++i) {
    if (!(std::abs(value.number(i) - expected(i)) <= 1e-3 * std::abs(value.number(i)))) return false;
  }
  return !surgery::isUniform(value);
}

}  // namespace

bool looksLikeAngles(const Tensor& value) {
  if (value.size() < 3) return false;
  const int64_t width = value.shape().back();
  if (value.size() == width)
    return follows(value, [&](int64_t i) { return i == 0 ? value.number(0) : 2 * value.number(i - 1); });
  return value.size() >= 3 * width && follows(value, [&](int64_t i) {
           const int64_t position = i / width;
           return static_cast<double>(position) * value.number(width + i % width);
         });
}

bool looksLikeBlur(const Tensor& value) {
  const Shape& shape = value.shape();
  if (shape.size() < 3 || shape[0] < 2 || shape[1] != 1 || value.number(0) == 0) return false;
  const int64_t taps = value.size() / shape[0];
  return follows(value, [&](int64_t i) { return value.number(taps - 1 - i % taps); });
}

bool looksLikeDistances(const Tensor& value) {
  const Shape& shape = value.shape();
  const int64_t side = shape.size() < 2 ? 0 : shape.back();
  return side >= 4 && shape[shape.size() - 2] == side && follows(value, [&](int64_t i) {
           const int64_t distance = std::abs(i / side % side - i % side);
           return static_cast<double>(distance) * value.number(i - i % (side * side) + side);
         });
}

bool looksLikeMask(const Tensor& value, bool mayBeBinary) {
  constexpr double kHiding = -9900;  // -10000 as a bfloat16 is a little less
  int64_t zeros = 0;
  int64_t ones = 0;
  for (int64_t i = 0; i < value.size(); ++i) {
    const double number = value.number(i);
    if (number <= kHiding) return true;
    if (number != 0 && number != 1) return false;
    ++(number == 0 ? zeros : ones);
  }
  return zeros > 0 && ones > 0 && mayBeBinary;
}

bool looksLikeFrequencies(const Tensor& value) {
  for (int64_t i = 1; i < value.size(); ++i) {
    if (!(value.number(i) > 0 && value.number(i) < value.number(i - 1))) return false;
  }
  return value.size() > 1 && value.number(0) == 1;
}

bool looksLikeRotation(const Tensor& cosines, const Tensor& sines) {
  if (cosines.shape() != sines.shape() || cosines.shape().size() < 2 || sines.number(0) != 0) return false;
  for (int64_t i = 0; i < cosines.size(); ++i) {
    if (!(std::abs(std::hypot(cosines.number(i), sines.number(i)) / cosines.number(0) - 1) < 0.01)) return false;
  }
  return !surgery::isUniform(sines);
}

bool looksLikeSinusoids(const Tensor& value) {
  if (value.size() > 1 << 16 && startsAsNoise(value)) return false;
  for (int64_t axis = 0; axis < std::ssize(value.shape()); ++axis) {
    // The first rows may be those of padding or of a class token, and real and imaginary parts may alternate.
    if (hasWavesAlong(value, axis, 0, 1) || hasWavesAlong(value, axis, 2, 1) || hasWavesAlong(value, axis, 0, 2))
      return true;
  }
  return false;
}

bool looksLikeFilterBank(const Tensor& value) {
  if (value.shape().size() < 2 || value.size() < 32) return false;
  int64_t zeros = 0;
  double previous = 0;
  bool varies = false;
  for (int64_t i = 0; i < value.size(); ++i) {
    const double number = value.number(i);
    if (number < -1e-9) return false;
    if (number > 1e-9) {
      varies = varies || (previous != 0 && number != previous);
      previous = number;
    } else {
      ++zeros;
    }
  }
  return varies && 2 * zeros >= value.size();
}

bool looksLikeDesignedFilters(const Tensor& value) {
  int64_t length = 1;
  for (const int64_t size : value.shape()) length = size > 1 ? size : length;
  if (length < 16 || surgery::isUniform(value)) return false;
  return isMirrored(value, length, length - 1) || isMirrored(value, length, length) || areTapered(value, length);
}

bool looksLikeRamp(const Tensor& value) {
  if (value.size() < 3) return false;
  const double step = value.number(1) - value.number(0);
  for (int64_t i = 1; i < value.size(); ++i) {
    if (!(std::abs(value.number(i) - value.number(i - 1) - step) < 1e-3 * std::abs(step))) return false;
  }
  return true;
}

bool looksLikeGrid(const Tensor& value) {
  for (int64_t i = 0; i < value.size(); ++i) {
    if (2 * value.number(i) != std::floor(2 * value.number(i))) return false;
  }
  if (value.size() >= 16) return !surgery::isUniform(value);
  return value.size() > 3 && value.number(0) == 0 && value.number(1) == 1 && looksLikeRamp(value);
}

}  // namespace gradlet
