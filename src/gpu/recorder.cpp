#include "gpu/recorder.h"

#include <algorithm>
#include <map>
#include <utility>

#include "plan/violation.h"
#include "store/computed.h"

namespace gradlet::gpu {

struct Program {
  struct Use {
    std::shared_ptr<Resident> resident;
    bool writes = false;
  };

  /// A feed or an output. They lie in the arena, after the plan's own part.
  struct Passing {
    Slot slot;
    Place place;
  };

  explicit Program(Commands& owner) : commands(owner), number(owner.newNumber()) {}
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { commands.release(number); }

  Commands& commands;
  int32_t number;
  std::map<int32_t, Use> residents;  // by the plan's buffer
  std::map<size_t, Passing> feeds;   // by slot
  std::map<size_t, Passing> outputs;
  size_t firstOutput = 0;
  uint64_t arenaSize = 0;
  uint64_t scratchSize = 0;
  std::vector<size_t> stepOfDispatch;
};

Recorder::Recorder(wgsl::Limits limits) : limits_(limits), residents_(commands_, limits.bufferSize) {}

std::string Recorder::takeCommands() {
  hasUnanswered_ = false;
  const bool waits = commands_->isSuspended();
  return Json::object({{"commands", commands_->take()}, {"waits", waits}, {"isUnfinished", !journal_.empty()}}).text();
}

Place Recorder::inArena(uint64_t offset) {
  const auto index = static_cast<size_t>(offset / limits_.bufferSize);
  while (arena_.size() <= index) arena_.push_back({commands_->newNumber()});
  return {arena_[index].number, offset % limits_.bufferSize};
}

std::shared_ptr<const Program> Recorder::load(const plan::Plan& plan, std::span<const Slot> slots) {
  const uint64_t largest = limits_.bufferSize;
  auto program = std::make_shared<Program>(*commands_);
  program->arenaSize = plan.arenaSize;
  program->firstOutput = std::ranges::find(slots, true, &Slot::isOutput) - slots.begin();
  const auto placePassing = [&](size_t index) {
    const Slot& slot = slots[index];
    auto& known = slot.isOutput ? program->outputs : program->feeds;
    if (!known.contains(index)) {
      requireRoom(slot.byteSize, largest);
      uint64_t& end = program->arenaSize;
      if (end % largest + slot.byteSize > largest) end = roundUp(end, largest);
      known[index] = {slot, inArena(end)};
      end += roundUp<uint64_t>(slot.byteSize, kAlignment);
    }
    return known[index].place;
  };
  const auto place = [&](plan::Location location, bool isWritten) {
    if (location.buffer == plan::kArena) return inArena(location.offset);
    Place start{kScratchBuffer, 0};
    const auto index = static_cast<size_t>(location.buffer - plan::kFirstSlot);
    const bool isConstant = index >= slots.size();
    if (location.buffer == wgsl::kScratch) return start;
    if (isConstant || slots[index].state) {
      Program::Use& use = program->residents[location.buffer];
      use.resident = isConstant ? residents_.place(plan.constants[index - slots.size()], Residents::Kind::Constant)
                                : residents_.place(slots[index].state, Residents::Kind::State);
      use.writes = use.writes || isWritten;
      start = use.resident->place();
    } else {
      start = placePassing(index);
    }
    return Place{start.buffer, start.offset + location.offset};
  };
  const std::optional<wgsl::Translation> translation = wgsl::translate(plan, limits_, place);
  if (!translation) return nullptr;
  program->scratchSize = translation->scratchSize;
  for (const wgsl::Dispatch& dispatch : translation->dispatches) program->stepOfDispatch.push_back(dispatch.step);
  commands_->createProgram(program->number, *translation);
  return program;
}

void Recorder::beginAttempt() {
  isInCall_ = true;
  hasRunForCaller_ = false;
  next_ = 0;
}

void Recorder::endCall() {
  isInCall_ = false;
  journal_.clear();
}

void Recorder::wait() {
  if (hasUnanswered_ || commands_->isSuspended()) commands_->suspend();
}

void Recorder::grow(Growing& buffer, uint64_t size) {
  if (size <= buffer.size) return;
  commands_->createBuffer(buffer.number, size);
  buffer.size = size;
}

std::vector<double> Recorder::run(const Run& run) {
  std::vector<double> seconds;
  if (next_ == journal_.size()) {
    record(run);
    ++next_;
  } else {
    seconds = answer(run, journal_[next_++]);
  }
  hasRunForCaller_ = hasRunForCaller_ || run.isForCaller;
  return seconds;
}

void Recorder::record(const Run& run) {
  const Program& program = run.program;
  Entry entry{Tensor(DType::Uint8, {sizeof(wgsl::Status)})};
  for (const auto& [index, output] : program.outputs)
    entry.outputs.push_back(Tensor::unfilled(DType::Uint8, {static_cast<int64_t>(output.slot.byteSize)}));
  if (run.isTimed) entry.seconds = Tensor(DType::Float64, {std::ssize(program.stepOfDispatch)});
  journal_.push_back(entry);

  residents_.createBlocks();
  grow(scratch_, program.scratchSize);
  for (uint64_t start = 0; start < program.arenaSize; start += limits_.bufferSize) {
    inArena(start);
    grow(arena_[start / limits_.bufferSize], std::min(program.arenaSize - start, limits_.bufferSize));
  }
  if (!program.feeds.empty() && arenaBatch_ == commands_->batch()) commands_->startBatch();
  for (const auto& [index, feed] : program.feeds) {
    const Bytes bytes{run.slots[index], feed.slot.byteSize};
    if (feed.slot.type == DType::String) {
      // The numbers that stand for strings last only as long as this attempt.
      commands_->write(feed.place, Tensor::fromBytes(DType::Uint8, {std::ssize(bytes)}, bytes));
    } else {
      commands_->write(feed.place, bytes.data(), bytes.size());
    }
  }
  for (const auto& [buffer, use] : program.residents) residents_.use(*use.resident, use.writes);
  // An upload may have started a new batch since the first of them.
  for (const auto& [buffer, use] : program.residents) use.resident->lastBatch = commands_->batch();
  arenaBatch_ = commands_->batch();

  if (!std::exchange(hasUnanswered_, true)) commands_->clear({kStatusBuffer, 0}, sizeof(wgsl::Status));
  commands_->run(program.number, run.isTimed ? entry.seconds.elements<double>().data() : nullptr);
  commands_->read({kStatusBuffer, 0}, entry.status.data(), sizeof(wgsl::Status));
  const bool areCallers = run.isForCaller && !hasRunForCaller_;
  for (size_t i = 0; const auto& [index, output] : program.outputs) {
    commands_->read(output.place, entry.outputs[i++].data(), output.slot.byteSize,
                    areCallers ? static_cast<int64_t>(index - program.firstOutput) : -1, output.slot.type);
  }
}

std::vector<double> Recorder::answer(const Run& run, Entry& entry) {
  wgsl::Status status{};
  entry.status.copyTo(&status);
  if (status.stepNumber != 0) {
    // The runs after this one did nothing.
    journal_.resize(next_);
    const auto& check = std::get<plan::Check>(run.plan.steps.at(status.stepNumber - 1).kernel);
    plan::reportViolation(check, status.position(check), status.value(check));
  }
  for (size_t i = 0; const auto& [index, output] : run.program.outputs) entry.outputs[i++].copyTo(run.slots[index]);
  const Tensor times = std::exchange(entry.seconds, {});
  std::vector<double> seconds(times ? run.plan.steps.size() : 0);
  for (int64_t i = 0; i < times.size(); ++i) seconds[run.program.stepOfDispatch[i]] += times.number(i);
  return seconds;
}

bool Recorder::isDone() {
  if (!isInCall_) return false;
  // A failed check would not stop such work, so it must not follow a run whose outcome is open.
  wait();
  if (next_++ < journal_.size()) return true;
  journal_.emplace_back();
  return false;
}

void Recorder::fetch(std::span<const Tensor> tensors) {
  bool isReading = false;
  std::vector<Tensor> away;
  for (const Tensor& tensor : tensors) {
    isReading = residents_.fetch(tensor) || isReading;
    if (tensor.backing() != nullptr) away.push_back(tensor);
  }
  store::load(away);
  if (isReading) commands_->suspend();
}

void Recorder::noteChanged(const Tensor& tensor) {
  if (tensor.loadedData() != nullptr) tensor.reserved();
  if (const std::shared_ptr<Resident> resident = residents_.find(tensor)) resident->latest = Resident::Latest::Host;
}

void Recorder::copy(const Tensor& to, const Tensor& from) {
  if (isDone() || to.size() == 0) return;
  // WebGPU copies only between different buffers.
  const auto alone = [&](const Tensor& tensor) {
    std::shared_ptr<Resident> resident = residents_.place(tensor, Residents::Kind::State);
    residents_.createBlocks();
    return resident;
  };
  const std::shared_ptr<Resident> source = alone(from);
  const std::shared_ptr<Resident> target = alone(to);
  residents_.use(*source, false);
  residents_.replace(*target);
  commands_->copy(target->place(), source->place(), to.byteSize());
}

void Recorder::setToZero(const Tensor& tensor) {
  if (isDone()) return;
  const std::shared_ptr<Resident> resident = residents_.find(tensor);
  if (!resident) return tensor.setToZero();
  residents_.createBlocks();
  residents_.replace(*resident);
  commands_->clear(resident->place(), tensor.byteSize());
}

}  // namespace gradlet::gpu
