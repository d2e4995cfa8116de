#include "wgsl/shader.h"

#include <algorithm>
#include <utility>

#include "wgsl/scalars.h"

namespace gradlet::wgsl {
namespace {

constexpr std::string_view kAccessByFours = R"(var<storage, read_write> memory$binding: array<vec4u>;
fn read$binding(i: u32) -> u32 { return memory$binding[i / 4u][i % 4u]; }
fn readFour$binding(i: u32) -> vec4u { return memory$binding[i / 4u]; }
fn writeFour$binding(i: u32, v: vec4u) { memory$binding[i / 4u] = v; }
)";

constexpr std::string_view kAccessByWords = R"(var<storage, read_write> memory$binding: array<u32>;
fn read$binding(i: u32) -> u32 { return memory$binding[i]; }
fn write$binding(i: u32, v: u32) { memory$binding[i] = v; }
)";

constexpr std::string_view kAccessByAtomics = R"(var<storage, read_write> memory$binding: array<atomic<u32>>;
fn read$binding(i: u32) -> u32 { return atomicLoad(&memory$binding[i]); }
fn write$binding(i: u32, v: u32) { atomicStore(&memory$binding[i], v); }
fn writePart$binding(i: u32, bits: u32, v: u32) {
  let shift = i * bits % 32u;
  let mask = ((1u << bits) - 1u) << shift;
  atomicAnd(&memory$binding[i / (32u / bits)], ~mask);
  atomicOr(&memory$binding[i / (32u / bits)], (v << shift) & mask);
}
)";

constexpr std::string_view kFoursFromWords =
    R"(fn readFour$binding(i: u32) -> vec4u {
  return vec4u(read$binding(i), read$binding(i + 1u), read$binding(i + 2u), read$binding(i + 3u));
}
fn writeFour$binding(i: u32, v: vec4u) {
  write$binding(i, v.x); write$binding(i + 1u, v.y); write$binding(i + 2u, v.z); write$binding(i + 3u, v.w);
}
)";

constexpr std::string_view kMain = R"(@compute @workgroup_size(threads)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) grid: vec3u, $builtins) {
var group = id.x + grid.x * (id.y + grid.y * id.z);
)";

constexpr std::string_view kFindJob = R"(var job = 0u;
for (var last = jobs[0].jobCount - 1u; job < last;) {
  let middle = (job + last) / 2u;
  if (group < jobs[middle].endGroup) { last = middle; } else { job = middle + 1u; }
}
let sizes = jobs[job];
)";

// WGSL does not say which invocations form a subgroup, so they number themselves.
constexpr std::string_view kNumberBySubgroup = R"(var firstThread = 0u;
if (subgroupLane == 0u) { firstThread = atomicAdd(&numberedThreads, subgroupSize); }
let thread = subgroupBroadcast(firstThread, 0u) + subgroupLane;
)";

std::string at(const Region& region, std::string_view index) { return text("(", region.start, " + ", index, ")"); }

}  // namespace

std::string word(int64_t number) { return text(static_cast<uint32_t>(number), "u"); }

std::string Offsets::at(std::string_view position) const {
  std::string sum;
  for (const std::string& term : terms) sum += text(sum.empty() ? "(" : " + (", position, ")", term);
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
      static_cast<size_t>(std::ranges::find(bindings_, place.buffer, &Memory::buffer) - bindings_.begin());
  if (binding == bindings_.size()) bindings_.push_back({place.buffer});
  const auto start = static_cast<uint32_t>(place.offset / sizeOf(type));
  return {type, binding, parameter(start), start % 4 == 0};
}

std::string Shader::parameter(int64_t value, std::string_view name) {
  const std::string member = name.empty() ? text("number", parameters_.size()) : std::string(name);
  parameters_.push_back(static_cast<uint32_t>(value));
  members_ += text(member, ": u32, ");
  return "sizes." + member;
}

void Shader::defineSizes(std::initializer_list<Named> sizes) {
  for (const auto& [name, value] : sizes) parameter(value, name);
}

void Shader::defineConstants(std::initializer_list<Named> constants) {
  for (const auto& [name, value] : constants) line("const ", name, " = ", word(value), ";");
}

Offsets Shader::offsetsOf(const plan::Walk& walk, Binding binding) {
  const auto number = [&](int64_t value) { return binding == Binding::Early ? word(value) : parameter(value); };
  Offsets offsets;
  int64_t inner = 1;
  for (size_t i = walk.size(); i-- > 0; inner *= walk[i].size) {
    const bool isInnermost = i + 1 == walk.size();
    if (walk[i].stride == 0) continue;
    std::string term = isInnermost ? "" : " / " + number(inner);
    if (i > 0) term += " % " + number(walk[i].size);
    if (!isInnermost || walk[i].stride != 1) term += " * " + number(walk[i].stride);
    offsets.terms.push_back(term);
  }
  return offsets;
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

void Shader::beginMain() { declarations_ = std::exchange(code_, {}); }

void Shader::forEachIndex(int64_t count) {
  beginMain();
  parameter(count, "count");
  line("let index = group * threads + thread;\nif (index >= sizes.count) { return; }");
}

std::string Shader::source(size_t jobRoom) const {
  std::string source = text(
      usesSubgroups ? "enable subgroups;\n" : "", usesHalves ? "enable f16;\n" : "", "const threads = ", word(threads_),
      ";\nstruct Sizes { @align(16) firstGroup: u32, endGroup: u32, jobCount: u32, dispatch: u32, ", members_,
      "}\n@group(0) @binding(0) var<uniform> ",
      jobRoom > 1 ? text("jobs: array<Sizes, ", jobRoom, ">") : "sizes: Sizes", ";\n@group(0) @binding(1) ",
      writesStatus ? "var<storage, read_write> status: array<atomic<u32>, 4>;\n" : "var<uniform> status: vec4u;\n");
  for (size_t i = 0; i < bindings_.size(); ++i) {
    const Memory& binding = bindings_[i];
    const std::string number = text(i);
    const bool isByFours = binding.hasFours && binding.grain == Grain::Four;
    const std::string_view narrow = binding.grain == Grain::PartOfWord ? kAccessByAtomics : kAccessByWords;
    source +=
        text("@group(0) @binding(", i + 2, ") ", filledIn(isByFours ? kAccessByFours : narrow, {{"binding", number}}));
    if (binding.hasFours && !isByFours) source += filledIn(kFoursFromWords, {{"binding", number}});
  }
  const std::string_view builtins =
      usesSubgroups ? "@builtin(subgroup_invocation_id) subgroupLane: u32, @builtin(subgroup_size) subgroupSize: u32"
                    : "@builtin(local_invocation_index) thread: u32";
  return text(source, declarations_, usesSubgroups ? "var<workgroup> numberedThreads: atomic<u32>;\n" : "",
              filledIn(kMain, {{"builtins", builtins}}), jobRoom > 1 ? kFindJob : "", "if (group >= sizes.endGroup",
              writesStatus ? "" : " || status.x != 0u", ") { return; }\ngroup -= sizes.firstGroup;\n",
              usesSubgroups ? kNumberBySubgroup : "", code_, "}\n");
}

std::vector<int32_t> Shader::buffers() const {
  std::vector<int32_t> buffers;
  buffers.reserve(bindings_.size());
  for (const Memory& binding : bindings_) buffers.push_back(binding.buffer);
  return buffers;
}

}  // namespace gradlet::wgsl
