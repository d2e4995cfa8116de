// Reductions. Threads each take a share of the axis, and then join their results in a tree of a fixed shape.
#include <algorithm>

#include "wgsl/kernels.h"
#include "wgsl/map_program.h"

namespace gradlet::wgsl {
namespace {

/// Each thread has `count` results in the making, in the variables sum0 and on.
class Sums {
 public:
  Sums(Shader& shader, const plan::Reduce& step, int64_t count) : shader_(shader), step_(step), count_(count) {
    for (int64_t i = 0; i < count_; ++i) shader_.line("var sum", i, " = ", identityOf(step_.op, step_.type), ";");
  }

  /// Runs the program at `position`, and takes in its value in each lane.
  void take(int64_t lanes) {
    emitProgram(shader_, step_.program, lanes);
    for (int64_t lane = 0; lane < lanes; ++lane) add(lane % count_, nameOf(step_.value, lane));
  }

  /// The threads that share a result are a team: `sizes.team` of them, `spacing` apart, of which this is `member`.
  /// Afterwards the first member has its results.
  void join(std::string_view spacing) {
    const auto shared = [&](int64_t i, std::string_view thread) {
      return text("shared_", heldAs(step_.type), "[", word(i * kThreads), " + ", thread, "]");
    };
    shader_.line("var reach = sizes.team / 2u;\nfor (; reach >= ", shader_.usesSubgroups ? "subgroupSize" : "1u",
                 "; reach /= 2u) {");
    // Those who write in one round are not those who were read in the round before, so one barrier is enough.
    shader_.line("if (member >= reach && member < 2u * reach) {");
    for (int64_t i = 0; i < count_; ++i) shader_.line(shared(i, "thread"), " = sum", i, ";");
    shader_.line("}\nworkgroupBarrier();\nif (member < reach) {");
    for (int64_t i = 0; i < count_; ++i) add(i, shared(i, text("thread + reach * ", spacing)));
    shader_.line("}\n}");
    if (!shader_.usesSubgroups) return;
    // The rest of the same tree lies within a subgroup, and needs no barrier.
    shader_.line("for (; reach > 0u; reach /= 2u) {\nlet other = subgroupShuffleDown(sum0, reach);");
    add(0, "other");
    shader_.line("}");
  }

  void store(std::string_view index) {
    const Region output = shader_.output(step_.output, step_.type);
    shader_.line("if (isLive && member == 0u) {");
    if (count_ == 4 && step_.type == DType::Float32 && output.isAligned) {
      shader_.storeFour(output, index, "vec4f(sum0, sum1, sum2, sum3)");
    } else {
      for (int64_t i = 0; i < count_; ++i) shader_.store(output, text(index, " + ", word(i)), text("sum", i));
    }
    shader_.line("}");
  }

 private:
  void add(int64_t i, const std::string& value) {
    shader_.line("sum", i, " = ", combine(step_.op, step_.type, text("sum", i), value), ";");
  }

  Shader& shader_;
  const plan::Reduce& step_;
  int64_t count_;
};

void declareShared(Shader& shader, int64_t count) {
  for (const char* type : {"f32", "vec2u"})
    shader.line("var<workgroup> shared_", type, ": array<", type, ", ", count * kThreads, ">;");
}

/// Opens a loop in which the team visits every `position` of its row.
void beginRowLoop(Shader& shader, int64_t length) {
  shader.fill(R"(for (var i = member * $lanes; isLive && i < $length; i += sizes.team * $lanes) {
let position = row * $length + i;)",
              {{"lanes", word(lanesFor(length))}, {"length", shader.parameter(length)}});
}

}  // namespace

bool addRowKernel(Target& target, std::span<const plan::Kernel* const> steps) {
  const auto& first = std::get<plan::Reduce>(*steps[0]);
  const int64_t rows = first.outer;
  const int64_t team = powerOfTwo(first.length / 8, kThreads);
  Shader shader(target.placer);
  shader.usesSubgroups = target.setting.device.hasSubgroups;
  shader.defineSizes({{"rows", rows}, {"team", team}});
  declareShared(shader, 1);
  shader.beginMain();
  shader.line(R"(let member = thread % sizes.team;
let row = group * (threads / sizes.team) + thread / sizes.team;
let isLive = row < sizes.rows;)");
  std::vector<Access> accesses;
  for (const plan::Kernel* kernel : steps) {
    shader.line(kernel == steps[0] ? "{" : "storageBarrier();\nworkgroupBarrier();\n{");
    if (const auto* reduce = std::get_if<plan::Reduce>(kernel)) {
      Sums sums(shader, *reduce, 1);
      beginRowLoop(shader, reduce->length);
      sums.take(lanesFor(reduce->length));
      shader.line("}");
      sums.join("1u");
      sums.store("row");
    } else {
      const auto& map = std::get<plan::Map>(*kernel);
      beginRowLoop(shader, map.count / rows);
      emitProgram(shader, map.program, lanesFor(map.count / rows));
      shader.line("}");
    }
    shader.line("}");
    for (const Access& access : accessesOf(*kernel, 1)) accesses.push_back(access);
  }
  if (steps.size() > 1 && shader.buffers().size() > target.setting.device.storageBuffers) return false;
  target.addJob(shader, divideRoundingUp(rows, kThreads / team), accesses);
  return true;
}

/// Neighbouring threads take neighbouring columns, so that they read memory in runs.
void addKernel(Target& target, const plan::Reduce& step) {
  constexpr int64_t kShortestRun = 8;
  const int64_t lanes = lanesFor(step.inner);
  const int64_t columns = step.outer * step.inner / lanes;
  const int64_t wanted = std::min<int64_t>(step.length / 4, divideRoundingUp(kBusyThreads, columns));
  const int64_t team = powerOfTwo(wanted, kThreads / powerOfTwo(step.inner / lanes, kShortestRun));
  const int64_t spacing = kThreads / team;
  Shader shader(target.placer);
  shader.defineConstants({{"lanes", lanes}});
  shader.defineSizes({{"team", team},
                      {"spacing", spacing},
                      {"columns", columns * lanes},
                      {"length", step.length},
                      {"inner", step.inner}});
  declareShared(shader, lanes);
  shader.beginMain();
  Sums sums(shader, step, lanes);
  shader.line(R"(let member = thread / sizes.spacing;
let column = (group * sizes.spacing + thread % sizes.spacing) * lanes;
let isLive = column < sizes.columns;
let first = column / sizes.inner * sizes.length * sizes.inner + column % sizes.inner;
for (var i = member; isLive && i < sizes.length; i += sizes.team) {
let position = first + i * sizes.inner;)");
  sums.take(lanes);
  shader.line("}");
  sums.join("sizes.spacing");
  sums.store("column");
  target.addJob(shader, divideRoundingUp(columns, spacing), accessesOf(step, 1));
}

}  // namespace gradlet::wgsl
