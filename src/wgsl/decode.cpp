#include "wgsl/decode.h"

#include "wgsl/kernels.h"
#include "wgsl/scalars.h"

namespace gradlet::wgsl {
namespace {

/// `codes` is a vec4u that has each code in its lowest bits, and anything above them.
std::string widened(DType type, std::string_view codes) {
  const std::string bits = word(static_cast<int64_t>(bitsOf(type)));
  if (type == DType::Float32) return text("bitcast<vec4f>(", codes, ")");
  if (type == DType::Float16) return text("widenHalves(", codes, ")");
  if (type == DType::Bfloat16) return text("bitcast<vec4f>(", codes, " << vec4u(16))");
  if (!isFloat(type))
    return text("vec4f(extractBits(", isSignedInteger(type) ? "vec4i(" : "(", codes, "), 0u, ", bits, "))");
  std::string lanes;
  for (const char* lane : {"x", "y", "z", "w"})
    lanes += fromBits(type, text("extractBits(", codes, ".", lane, ", 0u, ", bits, ")")) + ", ";
  return text("vec4f(", lanes, ")");
}

/// Defines `name`One(index), and `name`Four(index) for multiples of four. Memory is read by whole words.
void defineReader(Shader& shader, const std::string& name, plan::Location location, DType type) {
  const Region words = shader.input(location, DType::Uint32);
  const auto bits = static_cast<int64_t>(bitsOf(type));
  const auto wordAt = [&](int64_t lane) {
    return shader.loadBits(words, text("index / ", word(32 / bits), " + ", word(lane * bits / 32)));
  };
  const std::string shift = text("index % ", word(32 / bits), " * ", word(bits));
  shader.line("fn ", name, "One(index: u32) -> f32 {\nlet codes = vec4u(", wordAt(0), " >> (", shift, "));\nreturn ",
              widened(type, "codes"), ".x;\n}");
  shader.line("fn ", name, "Four(index: u32) -> vec4f {\nlet codes = vec4u(", wordAt(0), ", ", wordAt(1), ", ",
              wordAt(2), ", ", wordAt(3), ") >> ((vec4u(0, 1, 2, 3) * ", word(bits), " + ", shift, ") % 32u);\nreturn ",
              widened(type, "codes"), ";\n}");
}

/// The scale or the zero point of `row` and `column`. With `isFour`, those of the next three columns too.
std::string settingOf(const std::string& reader, const Encoding& encoding, int64_t stride, bool isFour) {
  return text(reader, isFour && encoding.blockColumns == 1 ? "Four" : "One", "(row / ", word(encoding.blockRows), " * ",
              word(stride), " + column / ", word(encoding.blockColumns), ")");
}

/// Defines `name`One(offset) and `name`Four(offset). Returns whether the second can be used.
bool defineDecoder(Shader& shader, std::string_view name, const plan::Encoded& source) {
  const Encoding& encoding = source.encoding;
  const std::string codes = text(name, "Codes");
  const std::string scales = text(name, "Scales");
  const std::string zeroPoints = text(name, "ZeroPoints");
  defineReader(shader, codes, source.codes, encoding.codeType);
  if (encoding.hasScales()) defineReader(shader, scales, source.scales, encoding.scaleType);
  if (encoding.hasZeroPoints()) defineReader(shader, zeroPoints, source.zeroPoints, encoding.zeroPointType);

  const bool blocksTakeFours =
      encoding.blockColumns == 1 ? encoding.zeroPointStride % 4 == 0 : encoding.blockColumns % 4 == 0;
  const bool hasFours =
      source.first % 4 == 0 && (encoding.isJustCodes() || (encoding.columns % 4 == 0 && blocksTakeFours));
  const std::string first = shader.parameter(source.first);
  for (const bool isFour : {false, true}) {
    const std::string_view width = isFour ? "Four" : "One";
    std::string value = text(codes, width, "(index)");
    if (encoding.hasZeroPoints()) {
      value += " - " + settingOf(zeroPoints, encoding, encoding.zeroPointStride, isFour);
    } else if (encoding.commonZeroPoint != 0) {
      value += text(" - f32(", encoding.commonZeroPoint, ")");
    }
    if (encoding.hasScales())
      value = text("(", value, ") * ", settingOf(scales, encoding, encoding.blocksPerRow(), isFour));
    shader.line("fn ", name, width, "(offset: u32) -> ", isFour ? "vec4f" : "f32", " {\nlet index = ", first,
                " + offset;\nlet row = index / ", word(encoding.columns), ";\nlet column = index % ",
                word(encoding.columns), ";\nreturn ", value, ";\n}");
  }
  return hasFours;
}

}  // namespace

FloatSource::FloatSource(Shader& shader, std::string_view name, plan::Location start,
                         const std::optional<plan::Encoded>& encoded)
    : shader_(shader), decoder_(encoded ? name : "") {
  if (encoded) {
    region_.isAligned = defineDecoder(shader, name, *encoded);
  } else {
    region_ = shader.input(start, DType::Float32);
  }
}

std::string FloatSource::one(std::string_view offset) const {
  return decoder_.empty() ? shader_.load(region_, offset) : text(decoder_, "One(", offset, ")");
}

std::string FloatSource::four(std::string_view offset) const {
  return decoder_.empty() ? shader_.loadFour(region_, offset) : text(decoder_, "Four(", offset, ")");
}

void addKernel(Target& target, const plan::Decode& step) {
  Shader shader(target.placer);
  const Region output = shader.output(step.output, DType::Float32);
  const bool isByFours = defineDecoder(shader, "source", step.source) && output.isAligned && step.count % 4 == 0;
  const int64_t threads = isByFours ? step.count / 4 : step.count;
  shader.forEachIndex(threads);
  if (isByFours) {
    shader.storeFour(output, "index * 4u", "sourceFour(index * 4u)");
  } else {
    shader.store(output, "index", "sourceOne(index)");
  }
  target.addEach(shader, threads);
}

}  // namespace gradlet::wgsl
