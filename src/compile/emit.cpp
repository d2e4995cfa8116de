#include "compile/emit.h"

#include <algorithm>

#include "base/error.h"

namespace gradlet::compile {
namespace {

using ir::Op;
using plan::MapProgram;
using plan::ValueId;

ValueId firstResultOf(const MapProgram& program) { return static_cast<ValueId>(1 + program.inputs.size()); }

/// Inputs keep their registers, so a repeating input (a bias, a scalar) is loaded only once.
void assignRegisters(MapProgram& program, ValueId kept) {
  const size_t count = program.instructions.size();
  const ValueId firstResult = firstResultOf(program);
  std::array<size_t, plan::kMaxValues> lastUse{};
  for (size_t i = 0; i < count; ++i) {
    const plan::Instruction& instruction = program.instructions[i];
    for (int operand = 0; operand < arityOf(instruction.op); ++operand) lastUse[instruction.operands[operand]] = i;
  }
  for (const plan::Output& output : program.outputs) lastUse[output.value] = count;
  lastUse[kept] = count;

  // A result never takes its own operand's register, because the two may differ in width.
  std::array<size_t, plan::kMaxInstructions> freeFrom{};
  for (size_t i = 0; i < count; ++i) {
    size_t chosen = 0;
    while (freeFrom[chosen] > i) ++chosen;
    freeFrom[chosen] = lastUse[firstResult + i] + 1;
    program.instructions[i].resultRegister = static_cast<uint8_t>(program.inputs.size() + chosen);
  }
}

class Emitter {
 public:
  Emitter(const ir::Graph& graph, const TaskList& list, const Schedule& schedule, const Placement& placement)
      : graph_(graph), list_(list), schedule_(schedule), placement_(placement), valueOf_(list.tasks.size()) {}

  std::vector<plan::Step> run() {
    for (const Group& group : schedule_.groups) emitGroup(group);
    for (const Result& result : placement_.deferred) {
      origin_ = list_.tasks[result.value].node->origin;
      if (result.rows != result.value) {
        emitRows(result);
      } else {
        emitCopy(viewOf(whole(result.value)), viewOf(whole(result.target)));
      }
    }
    return std::move(steps_);
  }

 private:
  void add(plan::Kernel kernel) { steps_.push_back({std::move(kernel), origin_}); }

  Layout whole(TaskId id) const { return Layout::dense(id, {list_.tasks[id].count}); }

  plan::Location locationOf(TaskId id) const { return placement_.locations[id].value_or(plan::Location{}); }

  plan::Location startOf(const Layout& layout) const {
    plan::Location start = locationOf(layout.task);
    start.offset += layout.offset * sizeOf(list_.tasks[layout.task].type);
    return start;
  }

  plan::View viewOf(const Layout& layout) const {
    return {list_.tasks[layout.task].type, startOf(layout), layout.walk()};
  }

  plan::Encoded encodedOf(const Task& task) const {
    const Layout& codes = task.operands[task.encodedOperand];
    plan::Encoded encoded{.encoding = task.encoding, .codes = locationOf(codes.task), .first = codes.offset};
    size_t last = task.operands.size();
    if (task.encoding.hasZeroPoints()) encoded.zeroPoints = locationOf(task.operands[--last].task);
    if (task.encoding.hasScales()) encoded.scales = locationOf(task.operands[--last].task);
    return encoded;
  }

  std::optional<plan::Encoded> encodedAt(const Task& task, int32_t operand) const {
    return task.encodedOperand == operand ? std::optional(encodedOf(task)) : std::nullopt;
  }

  void emitGroup(const Group& group) {
    const auto heavy = std::ranges::find_if(group, [&](TaskId id) { return list_.tasks[id].op != Op::Map; });
    const TaskId id = heavy != group.end() ? *heavy : group.back();
    const Task& task = list_.tasks[id];
    origin_ = task.node->origin;
    switch (task.op) {
      case Op::Map: return add(plan::Map{makeProgram(group), task.count});
      case Op::Reduce: return emitReduce(group);
      case Op::MatMul: return emitMatMul(group, id);
      case Op::Attention: return emitAttention(id);
      case Op::Assemble: return emitAssemble(id);
      case Op::Gather:
        return add(plan::Gather{indexing(task, startOf(task.operands[0]), locationOf(id)), encodedAt(task, 0)});
      case Op::Decode: return add(plan::Decode{encodedOf(task), locationOf(id), task.count});
      case Op::Scatter:
        return add(plan::Scatter{indexing(task, locationOf(id), startOf(task.operands[0])), task.scalarOp,
                                 task.node->identityBytes});
      case Op::TopK: return emitTopK(id);
      case Op::Winograd: return emitWinograd(id);
      case Op::MaxPool: return add(maxPool(task, task.node->shape, locationOf(id)));
      case Op::MaxPoolGrad:
        return add(plan::MaxPoolGrad{maxPool(task, inputShape(task, 1), startOf(task.operands[1])),
                                     startOf(task.operands[2]), locationOf(id)});
      case Op::Check: return emitCheck(task);
      default: fail(ErrorCode::Fail, "a view reached the plan");
    }
  }

  const Shape& inputShape(const Task& task, size_t index) const { return graph_.nodes[task.node->inputs[index]].shape; }

  /// The value that a member of `group` reads through `operand`. It adds an input if need be.
  ValueId read(MapProgram& program, const Group& group, const Layout& operand) const {
    if (schedule_.groupOf[operand.task] == schedule_.groupOf[group[0]]) return valueOf_[operand.task];
    const plan::View view = viewOf(operand);
    const auto index = static_cast<size_t>(std::ranges::find(program.inputs, view) - program.inputs.begin());
    if (index == program.inputs.size()) program.inputs.push_back(view);
    return static_cast<ValueId>(1 + index);
  }

  MapProgram makeProgram(const Group& group) {
    MapProgram program;
    // Inputs are numbered before results, so all of them must be known first.
    for (const TaskId id : group) {
      if (list_.tasks[id].op == Op::MatMul) continue;
      for (const Layout& operand : list_.tasks[id].operands) read(program, group, operand);
    }
    ValueId reduced = plan::kHead;
    for (const TaskId id : group) {
      const Task& task = list_.tasks[id];
      if (task.op == Op::Reduce) {
        reduced = read(program, group, task.operands[0]);
        continue;
      }
      valueOf_[id] = task.op == Op::MatMul ? plan::kHead : addInstruction(program, group, task);
      if (placement_.locations[id]) program.outputs.push_back({valueOf_[id], viewOf(whole(id))});
    }
    assignRegisters(program, reduced);
    return program;
  }

  ValueId addInstruction(MapProgram& program, const Group& group, const Task& task) const {
    plan::Instruction instruction{
        .op = task.scalarOp, .operandType = list_.tasks[task.operands.back().task].type, .resultType = task.type};
    for (size_t i = 0; i < task.operands.size(); ++i) instruction.operands[i] = read(program, group, task.operands[i]);
    program.instructions.push_back(instruction);
    return static_cast<ValueId>(firstResultOf(program) + program.instructions.size() - 1);
  }

  void emitReduce(const Group& group) {
    const Task& task = list_.tasks[group.back()];
    MapProgram program = makeProgram(group);
    const ValueId value = read(program, group, task.operands[0]);
    add(plan::Reduce{.program = std::move(program),
                     .value = value,
                     .op = task.scalarOp,
                     .type = task.type,
                     .outer = task.count / task.inner,
                     .length = task.length,
                     .inner = task.inner,
                     .output = locationOf(group.back())});
  }

  void emitMatMul(const Group& group, TaskId id) {
    const Task& task = list_.tasks[id];
    const Layout& left = task.operands[0];
    const Layout& right = task.operands[1];
    const size_t rows = left.axes.size() - 2;
    const size_t columns = rows + 1;
    add(plan::MatMul{.left = {startOf(left), left.walk(0, rows), left.walk(rows, columns),
                              left.walk(columns, columns + 1), encodedAt(task, 0)},
                     .right = {startOf(right), right.walk(0, rows), right.walk(columns, columns + 1),
                               right.walk(rows, columns), encodedAt(task, 1)},
                     .rowsFirst = task.node->isRowsFirst,
                     .epilogue = group.size() > 1 ? makeProgram(group) : MapProgram{},
                     .output = locationOf(id)});
  }

  void emitAttention(TaskId id) {
    const Task& task = list_.tasks[id];
    const auto operand = [&](size_t index) {
      if (index >= task.operands.size()) return plan::Matrices();
      const Layout& layout = task.operands[index];
      const size_t lines = layout.axes.size() - 2;
      return plan::Matrices{startOf(layout), layout.walk(0, lines), layout.walk(lines, lines + 1),
                            layout.walk(lines + 1, lines + 2)};
    };
    add(plan::Attention{static_cast<AttentionRole>(task.node->use), operand(0), operand(1), operand(2), operand(3),
                        operand(4), operand(5), operand(6), operand(7), locationOf(id)});
  }

  void emitCopy(const plan::View& from, const plan::View& to) {
    add(plan::Map{{.inputs = {from}, .outputs = {{1, to}}}, plan::lengthOf(to.walk)});
  }

  void emitRows(const Result& result) {
    const Task& table = list_.tasks[result.target];
    const Index count = list_.tasks[result.rows].count;
    const Index width = list_.tasks[result.value].count / count;
    add(plan::Scatter{{table.type, locationOf(result.target), locationOf(result.rows), locationOf(result.value), 1,
                       table.count / width, count, width},
                      ScalarOp::Copy,
                      0});
  }

  void emitFill(const Layout& filler, const Layout& region) {
    const plan::View to = viewOf(region);
    emitCopy({to.type, startOf(filler), {{plan::lengthOf(to.walk), 0}}}, to);
  }

  /// Fills only what lies around a single solid piece: padding is a small part of an image.
  void emitBorder(const Task& task, const Layout& target) {
    const Ints& pieceStarts = task.node->pieces[0].starts;
    const Ints& steps = task.node->pieces[0].steps;
    const Shape& piece = inputShape(task, 1);
    Shape shape = task.node->shape;
    Ints starts(shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t pieceEnd = pieceStarts[axis] + piece[axis];
      for (const auto& [begin, end] : {std::pair{int64_t{0}, pieceStarts[axis]}, {pieceEnd, task.node->shape[axis]}}) {
        starts[axis] = begin;
        shape[axis] = end - begin;
        if (end > begin) emitFill(task.operands[0], target.sliced(starts, steps, shape));
      }
      starts[axis] = pieceStarts[axis];
      shape[axis] = piece[axis];
    }
  }

  void emitAssemble(TaskId id) {
    const Task& task = list_.tasks[id];
    const std::vector<ir::Region>& pieces = task.node->pieces;
    const Layout target = Layout::dense(id, task.node->shape);
    size_t firstApart = steps_.size();
    int64_t covered = 0;
    for (size_t i = 1; i < task.operands.size(); ++i) covered += elementCount(inputShape(task, i));
    if (pieces.size() == 1 && pieces[0].steps == Ints(pieces[0].steps.size(), 1)) {
      emitBorder(task, target);
    } else if (covered < task.count) {
      emitFill(task.operands[0], target);
      ++firstApart;
    }
    for (size_t i = 1; i < task.operands.size(); ++i) {
      emitCopy(viewOf(task.operands[i]),
               viewOf(target.sliced(pieces[i - 1].starts, pieces[i - 1].steps, inputShape(task, i))));
    }
    for (size_t i = firstApart + 1; i < steps_.size(); ++i) steps_[i].isBesideLast = true;
  }

  plan::Indexing indexing(const Task& task, plan::Location table, plan::Location rows) const {
    const Shape& tableShape = task.op == Op::Gather ? inputShape(task, 0) : task.node->shape;
    return {.type = task.type,
            .table = table,
            .indices = startOf(task.operands[1]),
            .rows = rows,
            .outer = static_cast<Index>(tableShape[0]),
            .size = static_cast<Index>(tableShape[1]),
            .count = static_cast<Index>(inputShape(task, 1)[0]),
            .inner = static_cast<Index>(tableShape[2])};
  }

  void emitTopK(TaskId id) {
    const Task& task = list_.tasks[id];
    add(plan::TopK{.type = list_.tasks[task.operands[0].task].type,
                   .values = startOf(task.operands[0]),
                   .positions = locationOf(id),
                   .rows = static_cast<Index>(task.node->shape[0]),
                   .size = static_cast<Index>(inputShape(task, 0)[1]),
                   .k = static_cast<Index>(task.node->shape[1]),
                   .wantsLargest = task.scalarOp == ScalarOp::Max});
  }

  void emitWinograd(TaskId id) {
    const Task& task = list_.tasks[id];
    const WinogradStep step = task.node->winogradStep;
    const bool makesImage = step == WinogradStep::Output;
    const Shape& image = makesImage ? task.node->shape : inputShape(task, 0);
    const int64_t overlap = step == WinogradStep::Input ? 1 : 0;
    const Shape corners{image[0], image[1] / 2 - overlap, image[2] / 2 - overlap, 1};
    add(plan::Winograd{.step = step,
                       .image = makesImage ? locationOf(id) : startOf(task.operands[0]),
                       .planes = makesImage ? startOf(task.operands[0]) : locationOf(id),
                       .tiles = Layout::dense(id, image).sliced(Ints(4), {1, 2, 2, 1}, corners).walk(),
                       .imageRowStride = static_cast<Index>(image[2] * image[3]),
                       .channels = static_cast<Index>(image[3])});
  }

  plan::MaxPool maxPool(const Task& task, const Shape& pooled, plan::Location output) const {
    const Shape& input = inputShape(task, 0);
    const ir::Windows& geometry = *task.node->windows;
    const size_t rank = geometry.kernel.size();
    const Shape viewed = joined(joined(sublist(pooled, 0, std::ssize(pooled) - 1), geometry.kernel), {input.back()});
    const Layout windows = Layout::dense(-1, input).windowed(geometry.strides, geometry.dilations, viewed);
    const Walk taps = windows.walk(1 + rank, 1 + 2 * rank);
    std::vector<Index> tapOffsets(plan::lengthOf(taps));
    for (Index i = 0; i < std::ssize(tapOffsets); ++i) tapOffsets[i] = plan::offsetAt(taps, i);
    return {.input = startOf(task.operands[0]),
            .output = output,
            .images = static_cast<Index>(input[0]),
            .imageSize = static_cast<Index>(elementCount(input, 1, std::ssize(input))),
            .channels = static_cast<Index>(input.back()),
            .positions = windows.walk(1, 1 + rank),
            .taps = taps,
            .tapOffsets = std::move(tapOffsets)};
  }

  void emitCheck(const Task& task) {
    const ir::Bounds& bounds = task.node->bounds;
    add(plan::Check{.type = task.type,
                    .values = startOf(task.operands[0]),
                    .count = static_cast<Index>(elementCount(task.node->shape)),
                    .low = bounds.low,
                    .high = bounds.high,
                    .exempt = bounds.exempt,
                    .message = task.node->message});
  }

  const ir::Graph& graph_;
  const TaskList& list_;
  const Schedule& schedule_;
  const Placement& placement_;
  std::vector<ValueId> valueOf_;
  std::vector<plan::Step> steps_;
  int32_t origin_ = -1;
};

}  // namespace

plan::Plan emitPlan(const ir::Graph& graph, const TaskList& list, const Schedule& schedule, Placement placement) {
  std::vector<plan::Step> steps = Emitter(graph, list, schedule, placement).run();
  return {std::move(steps), std::move(placement.constants), graph.slotCount, placement.arenaSize, placement.liveSize};
}

}  // namespace gradlet::compile
