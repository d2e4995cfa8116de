// Max pooling and Winograd's transforms. Neighbouring threads take neighbouring channels.
//
// These divide by an image's sizes for every element, so those are constants. Only the number of images is not.
#include "wgsl/kernels.h"

namespace gradlet::wgsl {
namespace {

/// The rows of L in L x L', with $a to $d for a column's values. cpu/simd/winograd-inl.h has the same.
std::vector<std::string_view> rowsOf(WinogradStep step) {
  if (step == WinogradStep::Input) return {"$a - $c", "$b + $c", "$c - $b", "$b - $d"};
  if (step == WinogradStep::OutputGradient) return {"$a", "$a + $b", "$a - $b", "-$b"};
  return {"$a + $b + $c", "$b - $c - $d"};
}

std::string transformed(std::string_view row, const std::array<std::string, 4>& values) {
  return filledIn(row, {{"a", values[0]}, {"b", values[1]}, {"c", values[2]}, {"d", values[3]}});
}

std::string offsetIn(Shader& shader, const plan::Walk& walk, std::string_view position) {
  return shader.offsetsOf(walk, Binding::Early).at(position);
}

}  // namespace

void addKernel(Target& target, const plan::Winograd& step) {
  const bool makesImage = step.step == WinogradStep::Output;
  const int64_t planeSize = lengthOf(step.tiles) * step.channels;
  target.isAfterWinograd = !makesImage;
  Shader shader(target.placer);
  const Region from = shader.input(makesImage ? step.planes : step.image, DType::Float32);
  const Region to = shader.output(makesImage ? step.image : step.planes, DType::Float32);
  const int64_t lanes = step.channels % 4 == 0 && from.isAligned && to.isAligned ? 4 : 1;
  const auto indexOf = [&](bool inImage, int64_t row, int64_t column) {
    return inImage ? "corner + " + word(row * step.imageRowStride + column * step.channels)
                   : "position + sizes.plane * " + word(4 * row + column);
  };
  shader.defineSizes({{"plane", planeSize}});
  shader.forEachIndex(planeSize / lanes);
  shader.line("let position = index * ", word(lanes), ";\nlet corner = position % ", word(step.channels), " + ",
              offsetIn(shader, step.tiles, "position / " + word(step.channels)), ";");
  const std::vector<std::string_view> rows = rowsOf(step.step);
  const int64_t side = step.step == WinogradStep::OutputGradient ? 2 : 4;
  std::array<std::array<std::string, 4>, 4> halfway;
  for (int64_t column = 0; column < side; ++column) {
    std::array<std::string, 4> values;
    for (int64_t row = 0; row < side; ++row) {
      const std::string index = indexOf(!makesImage, row, column);
      values[row] = text("x", row, column);
      shader.line("let ", values[row], " = ", lanes == 4 ? shader.loadFour(from, index) : shader.load(from, index),
                  ";");
    }
    for (size_t row = 0; row < rows.size(); ++row) {
      halfway[row][column] = text("y", row, column);
      shader.line("let ", halfway[row][column], " = ", transformed(rows[row], values), ";");
    }
  }
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    for (int64_t column = 0; column < std::ssize(rows); ++column) {
      (shader.*(lanes == 4 ? &Shader::storeFour : &Shader::store))(to, indexOf(makesImage, row, column),
                                                                   transformed(rows[column], halfway[row]));
    }
  }
  target.addEach(shader, planeSize / lanes);
}

void addKernel(Target& target, const plan::MaxPool& step) {
  const int64_t pooledSize = lengthOf(step.positions) * step.channels;
  Shader shader(target.placer);
  shader.forEachIndex(step.images * pooledSize);
  shader.line(
      "let window = index / ", word(pooledSize), " * ", word(step.imageSize), " + index % ", word(step.channels), " + ",
      offsetIn(shader, step.positions, text("index % ", word(pooledSize), " / ", word(step.channels))),
      ";\nvar best = -infinity();\nfor (var tap = 0u; tap < ", word(lengthOf(step.taps)), "; tap++) {\nlet x = ",
      shader.load(shader.input(step.input, DType::Float32), "window + " + offsetIn(shader, step.taps, "tap")),
      ";\nbest = ", combine(ScalarOp::Max, DType::Float32, "best", "x"), ";\n}");
  shader.store(shader.output(step.output, DType::Float32), "index", "best");
  target.addEach(shader, step.images * pooledSize);
}

/// Each input element visits the windows that it is in, and takes the gradient where it is the first to be largest.
void addKernel(Target& target, const plan::MaxPoolGrad& step) {
  const plan::MaxPool& pool = step.forward;
  Shader shader(target.placer);
  const auto read = [&](plan::Location location, std::string_view index) {
    return shader.load(shader.input(location, DType::Float32), index);
  };
  shader.forEachIndex(pool.images * pool.imageSize);
  shader.line("let channel = index % ", word(pool.channels), ";\nlet x = ", read(pool.input, "index"),
              ";\nvar sum = 0.0;\nfor (var tap = 0u; tap < ", word(lengthOf(pool.taps)),
              "; tap++) {\nlet reach = ", offsetIn(shader, pool.taps, "tap"), ";\nvar rest = index % ",
              word(pool.imageSize), " - channel - reach;\nvar window = index / ", word(pool.imageSize), ";");
  for (const auto& [size, stride] : pool.positions) {
    shader.fill(
        "if (rest / $stride >= $size) { continue; }\nwindow = window * $size + rest / $stride;\nrest %= $stride;",
        {{"size", word(size)}, {"stride", word(stride)}});
  }
  shader.line(
      "if (rest != 0u) { continue; }\nlet pooled = window * ", word(pool.channels),
      " + channel;\nlet best = ", read(pool.output, "pooled"),
      ";\nvar wins = !isBelow(x, best);\nfor (var earlier = 0u; wins && earlier < tap; earlier++) {\nwins = isBelow(",
      read(pool.input, "index - reach + " + offsetIn(shader, pool.taps, "earlier")),
      ", best);\n}\nif (wins) { sum += ", read(step.outputGradient, "pooled"), "; }\n}");
  shader.store(shader.output(step.inputGradient, DType::Float32), "index", "sum");
  target.addEach(shader, pool.images * pool.imageSize);
}

}  // namespace gradlet::wgsl
