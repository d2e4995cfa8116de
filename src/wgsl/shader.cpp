#include "wgsl/shader.h"

#include <algorithm>

#include "wgsl/scalars.h"

namespace gradlet::wgsl {
namespace {

// In these, $0 is the binding's number among the buffers.
constexpr std::string_view kAccessByFours = R"(var<storage, read_write> memory$0: array<vec4u>;
fn read$0(i: u32) -> u32 { return memory$0[i / 4u][i % 4u]; }
fn readFour$0(i: u32) -> vec4u { return memory$0[i / 4u]; }
fn writeFour$0(i: u32, v: vec4u) { memory$0[i / 4u] = v; }
)";

constexpr std::string_view kAccessByWords = R"(var<storage, read_write> memory$0: array<u32>;
fn read$0(i: u32) -> u32 { return memory$0[i]; }
fn write$0(i: u32, v: u32) { memory$0[i] = v; }
)";

constexpr std::string_view kAccessByAtomics = R"(var<storage, read_write> memory$0: array<atomic<u32>>;
fn read$0(i: u32) -> u32 { return atomicLoad(&memory$0[i]); }
fn write$0(i: u32, v: u32) { atomicStore(&memory$0[i], v); }
fn writePart$0(i: u32, bits: u32, v: u32) {
  let shift = i * bits % 32u;
  let mask = ((1u << bits) - 1u) << shift;
  atomicAnd(&memory$0[i / (32u / bits)], ~mask);
  atomicOr(&memory$0[i / (32u / bits)], (v << shift) & mask);
}
)";

constexpr std::string_view kFoursFromWords =
    R"(fn readFour$0(i: u32) -> vec4u { return vec4u(read$0(i), read$0(i + 1u), read$0(i + 2u), read$0(i + 3u)); }
fn writeFour$0(i: u32, v: vec4u) { write$0(i, v.x); write$0(i + 1u, v.y); write$0(i + 2u, v.z); write$0(i + 3u, v.w); }
)";

std::string at(const Region& region, std::string_view index) { return text("(", region.start, " + ", index, ")"); }

}  // namespace

std::string word(int64_t number) { return text(static_cast<uint32_t>(number), "u"); }

std::string offsetIn(const plan::Walk& walk, std::string_view position) {
  std::string sum;
  int64_t inner = 1;
  for (size_t i = walk.size(); i-- > 0; inner *= walk[i].size) {
    if (walk[i].stride == 0) continue;
    sum += text(sum.empty() ? "(" : " + (", position, ")", inner > 1 ? " / " + word(inner) : "",
                i > 0 ? " % " + word(walk[i].size) : "", walk[i].stride != 1 ? " * " + word(walk[i].stride) : "");
  }
  return sum.empty() ? "0u" : sum;
}

bool stridesByFours(const plan::Walk& walk) {
  return std::ranges::all_of(walk, [](const plan::Dimension& dimension) { return dimension.stride % 4 == 0; });
}

bool walksInFours(const plan::Walk& walk) {
  return !walk.empty() && walk.back().stride == 1 && walk.back().size % 4 == 0 &&
         stridesByFours({walk.begin(), walk.end() - 1});
}

int64_t powerOfTwo(int64_t wanted, int64_t most) {
  int64_t power = 1;
  while (power < std::min(wanted, most)) power *= 2;
  return power;
}

Region Shader::bind(Place place, DType type) {
  const auto binding =
      static_cast<size_t>(std::ranges::find(bindings_, place.buffer, &Binding::buffer) - bindings_.begin());
  if (binding == bindings_.size()) bindings_.push_back({place.buffer});
  const auto start = static_cast<uint32_t>(place.offset / sizeOf(type));
  return {type, binding, parameter(start), start % 4 == 0};
}

std::string Shader::parameter(uint32_t value) {
  const size_t index = parameters_.size();
  parameters_.push_back(value);
  return text("parameters[", index / 4, "][", index % 4, "]");
}

void Shader::noteWrite(const Region& region, Grain grain) {
  bindings_[region.binding].grain = std::max(bindings_[region.binding].grain, grain);
}

std::string Shader::loadBits(const Region& region, std::string_view index) const {
  const std::string read = text("read", region.binding, "(", at(region, index));
  const auto size = static_cast<int64_t>(sizeOf(region.type));
  if (size == 4) return read + ")";
  if (size == 8) return text("vec2u(", read, " * 2u), ", read, " * 2u + 1u))");
  return text("extractBits(", read, " / ", word(4 / size), "), ", at(region, index), " * ", word(8 * size), " % 32u, ",
              word(8 * size), ")");
}

void Shader::storeBits(const Region& region, std::string_view index, std::string_view bits) {
  const auto size = static_cast<int64_t>(sizeOf(region.type));
  noteWrite(region, size < 4 ? Grain::PartOfWord : Grain::Word);
  if (size < 4)
    return line("writePart", region.binding, "(", at(region, index), ", ", word(8 * size), ", ", bits, ");");
  const std::string write = text("write", region.binding, "(", at(region, index));
  if (size == 4) return line(write, ", ", bits, ");");
  line("{ let words = ", bits, "; ", write, " * 2u, words.x); ", write, " * 2u + 1u, words.y); }");
}

std::string Shader::load(const Region& region, std::string_view index) const {
  return fromBits(region.type, loadBits(region, index));
}

void Shader::store(const Region& region, std::string_view index, std::string_view value) {
  storeBits(region, index, toBits(region.type, value));
}

std::string Shader::loadFour(const Region& region, std::string_view index) {
  bindings_[region.binding].hasFours = true;
  return text("bitcast<vec4f>(readFour", region.binding, at(region, index), ")");
}

void Shader::storeFour(const Region& region, std::string_view index, std::string_view values) {
  bindings_[region.binding].hasFours = true;
  line("writeFour", region.binding, "(", at(region, index), ", bitcast<vec4u>(", values, "));");
}

void Shader::storeFourBytes(const Region& region, std::string_view index, std::string_view bits) {
  noteWrite(region, Grain::Word);
  line("write", region.binding, "(", at(region, index), " / 4u, ", bits, ");");
}

void Shader::addLine(std::initializer_list<TextPart> parts) {
  for (const TextPart& part : parts) part.appendTo(code_);
  code_ += '\n';
}

void Shader::beginMain() {
  line("@compute @workgroup_size(", kThreads, R"()
fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) grid: vec3u,
        @builtin(local_invocation_index) thread: u32) {
let group = id.x + grid.x * (id.y + grid.y * id.z);
if (group >= parameters[0][0])",
       writesStatus ? "" : " || status.x != 0u", ") { return; }");
}

void Shader::forEachIndex(int64_t count) {
  beginMain();
  line("let index = group * ", word(kThreads), " + thread;\nif (index >= ", parameter(static_cast<uint32_t>(count)),
       ") { return; }");
}

std::string Shader::source() const {
  std::string source = text(
      "@group(0) @binding(0) var<uniform> parameters: array<vec4u, ", divideRoundingUp<size_t>(parameters_.size(), 4),
      ">;\n@group(0) @binding(1) ",
      writesStatus ? "var<storage, read_write> status: array<atomic<u32>, 4>;\n" : "var<uniform> status: vec4u;\n");
  for (size_t i = 0; i < bindings_.size(); ++i) {
    const Binding& binding = bindings_[i];
    const std::array number{text(i)};
    const bool isByFours = binding.hasFours && binding.grain == Grain::Four;
    const std::string_view narrow = binding.grain == Grain::PartOfWord ? kAccessByAtomics : kAccessByWords;
    source += text("@group(0) @binding(", i + 2, ") ", filledIn(isByFours ? kAccessByFours : narrow, number));
    if (binding.hasFours && !isByFours) source += filledIn(kFoursFromWords, number);
  }
  return text(source, code_, "}\n");
}

std::vector<uint32_t> Shader::parameters(int64_t workgroups) const {
  std::vector<uint32_t> all = parameters_;
  all[0] = static_cast<uint32_t>(workgroups);
  return all;
}

std::vector<int32_t> Shader::buffers() const {
  std::vector<int32_t> buffers;
  buffers.reserve(bindings_.size());
  for (const Binding& binding : bindings_) buffers.push_back(binding.buffer);
  return buffers;
}

}  // namespace gradlet::wgsl
