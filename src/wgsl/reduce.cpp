// Reductions. Threads each take a share of the axis, and then join their results in a tree of a fixed shape.
#include <algorithm>

#include "wgsl/kernels.h"
#include "wgsl/map_program.h"
#include "wgsl/scalars.h"

namespace gradlet::wgsl {
namespace {

/// The threads that share one result: `size` of them, `spacing` apart. The variable `member` tells which this is.
struct Team {
  int64_t size;
  int64_t spacing;
};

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

  /// Afterwards the team's first member has its results.
  void join(Team team) {
    if (team.size == 1) return;
    const auto shared = [&](int64_t i, std::string_view thread) {
      return text("shared_", heldAs(step_.type), "[", word(i * kThreads), " + ", thread, "]");
    };
    shader_.line("for (var reach = ", word(team.size / 2), "; reach > 0u; reach /= 2u) {");
    // Those who write in one round are not those who were read in the round before, so one barrier is enough.
    shader_.line("if (member >= reach && member < 2u * reach) {");
    for (int64_t i = 0; i < count_; ++i) shader_.line(shared(i, "thread"), " = sum", i, ";");
    shader_.line("}\nworkgroupBarrier();\nif (member < reach) {");
    for (int64_t i = 0; i < count_; ++i) add(i, shared(i, "thread + reach * " + word(team.spacing)));
    shader_.line("}\n}");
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
void beginRowLoop(Shader& shader, int64_t length, Team team) {
  const int64_t lanes = lanesFor(length);
  shader.line("for (var i = member * ", word(lanes), "; isLive && i < ", word(length),
              "; i += ", word(team.size * lanes), ") {\nlet position = row * ", word(length), " + i;");
}

}  // namespace

bool addRowKernel(Target& target, std::span<const plan::Kernel* const> steps) {
  const auto& first = std::get<plan::Reduce>(*steps[0]);
  const int64_t rows = first.outer;
  const Team team{powerOfTwo(first.length / 8, kThreads), 1};
  Shader shader(target.placer);
  declareShared(shader, 1);
  shader.beginMain();
  shader.line("let member = thread % ", word(team.size), ";\nlet row = group * ", word(kThreads / team.size),
              " + thread / ", word(team.size), ";\nlet isLive = row < ", word(rows), ";");
  for (const plan::Kernel* kernel : steps) {
    shader.line(kernel == steps[0] ? "{" : "storageBarrier();\nworkgroupBarrier();\n{");
    if (const auto* reduce = std::get_if<plan::Reduce>(kernel)) {
      Sums sums(shader, *reduce, 1);
      beginRowLoop(shader, reduce->length, team);
      sums.take(lanesFor(reduce->length));
      shader.line("}");
      sums.join(team);
      sums.store("row");
    } else {
      const auto& map = std::get<plan::Map>(*kernel);
      beginRowLoop(shader, map.count / rows, team);
      emitProgram(shader, map.program, lanesFor(map.count / rows));
      shader.line("}");
    }
    shader.line("}");
  }
  if (steps.size() > 1 && shader.buffers().size() > target.limits.storageBuffers) return false;
  target.add(shader, divideRoundingUp(rows, kThreads / team.size));
  return true;
}

/// Neighbouring threads take neighbouring columns, so that they read memory in runs.
void addKernel(Target& target, const plan::Reduce& step) {
  constexpr int64_t kShortestRun = 8;
  const int64_t lanes = lanesFor(step.inner);
  const int64_t columns = step.outer * step.inner / lanes;
  const int64_t wanted = std::min<int64_t>(step.length / 4, divideRoundingUp(kBusyThreads, columns));
  const int64_t size = powerOfTwo(wanted, kThreads / powerOfTwo(step.inner / lanes, kShortestRun));
  const Team team{size, kThreads / size};
  Shader shader(target.placer);
  declareShared(shader, lanes);
  shader.beginMain();
  shader.line("let member = thread / ", word(team.spacing), ";\nlet column = (group * ", word(team.spacing),
              " + thread % ", word(team.spacing), ") * ", word(lanes), ";\nlet isLive = column < ",
              word(columns * lanes), ";");
  Sums sums(shader, step, lanes);
  shader.line("for (var i = member; isLive && i < ", word(step.length), "; i += ", word(team.size),
              ") {\nlet position = (column / ", word(step.inner), " * ", word(step.length), " + i) * ",
              word(step.inner), " + column % ", word(step.inner), ";");
  sums.take(lanes);
  shader.line("}");
  sums.join(team);
  sums.store("column");
  target.add(shader, divideRoundingUp(columns, team.spacing));
}

}  // namespace gradlet::wgsl
