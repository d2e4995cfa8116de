#include "gpu/recorder.h"

#include <algorithm>
#include <map>
#include <utility>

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
  /// It has lost its sources, which only the host needs.
  std::shared_ptr<const wgsl::Translation> translation;
};

Recorder::Recorder(wgsl::Capabilities device) : setting_{device}, residents_(commands_, device.bufferSize) {}

void Recorder::beginCall(bool areFeedsOnHost) {
  areFeedsOnHost_ = areFeedsOnHost;
  hasRunForCaller_ = false;
  flights_.forgetObservations();
}

std::string Recorder::takeCommands() {
  flights_.rewindObservations();
  const bool waits = commands_->isSuspended();
  return Json::object(
             {{"commands", commands_->take()}, {"number", submission_++}, {"waits", waits}, {"isBroken", isBroken_}})
      .text();
}

Place Recorder::inArena(uint64_t offset) {
  const auto index = static_cast<size_t>(offset / largestBuffer());
  while (arena_.size() <= index) arena_.push_back({commands_->newNumber()});
  return {arena_[index].number, offset % largestBuffer()};
}

std::shared_ptr<const Program> Recorder::load(const plan::Plan& plan, std::span<const Slot> slots) {
  const uint64_t largest = largestBuffer();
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
                                : residents_.place(slots[index].state, Residents::Kind::State, slots[index].isWritten);
      use.writes = use.writes || isWritten;
      start = use.resident->place();
    } else {
      start = placePassing(index);
    }
    return Place{start.buffer, start.offset + location.offset};
  };
  std::optional<wgsl::Translation> translation = wgsl::translate(plan, setting_, place);
  if (!translation) return nullptr;
  commands_->createProgram(program->number, *translation);
  translation->sources = {};
  program->translation = std::make_shared<const wgsl::Translation>(std::move(*translation));
  return program;
}

void Recorder::wait() {
  if (isBusy() || commands_->isSuspended()) commands_->suspend();
}

void Recorder::grow(Growing& buffer, uint64_t size) {
  if (size <= buffer.size) return;
  commands_->createBuffer(buffer.number, size);
  buffer.size = size;
}

void Recorder::submit(const Run& run) {
  record(run, false);
  hasRunForCaller_ = hasRunForCaller_ || !run.program->outputs.empty();
  flights_.forgetObservations();
}

void Recorder::observe(const Run& run) {
  const Flight* known = flights_.takeObservation();
  if (known == nullptr) {
    record(run, true);
    commands_->suspend();
  }
  known->requireSuccess();
  for (size_t i = 0; const auto& [index, output] : run.program->outputs)
    known->outputs[i++].bytes.copyTo(run.slots[index]);
}

void Recorder::record(const Run& run, bool isObservation) {
  const Program& program = *run.program;
  Flight made{.submission = submission_,
              .translation = program.translation,
              .status = Tensor(DType::Uint8, {sizeof(wgsl::Status)}),
              .noteTime = run.noteTime,
              .handler = run.handler,
              .isObservation = isObservation};
  for (const auto& [index, output] : program.outputs) {
    made.outputs.push_back({Tensor::unfilled(DType::Uint8, {static_cast<int64_t>(output.slot.byteSize)}),
                            isObservation ? nullptr : run.slots[index]});
  }
  if (run.noteTime) made.seconds = Tensor(DType::Float64, {std::ssize(program.translation->dispatches)});
  const Flight& flight = flights_.add(std::move(made));

  isBroken_ = true;
  sendInputs(run);
  if (flights_.takeFailure()) commands_->clear({kStatusBuffer, 0}, sizeof(wgsl::Status));
  commands_->run(program.number, run.noteTime ? flight.seconds.elements<double>().data() : nullptr);
  commands_->read({kStatusBuffer, 0}, flight.status.data(), sizeof(wgsl::Status));
  const bool areCallers = !isObservation && !hasRunForCaller_;
  for (size_t i = 0; const auto& [index, output] : program.outputs) {
    commands_->read(output.place, flight.outputs[i++].bytes.data(), output.slot.byteSize,
                    areCallers ? static_cast<int64_t>(index - program.firstOutput) : -1, output.slot.type);
  }
  isBroken_ = false;
}

void Recorder::sendInputs(const Run& run) {
  const Program& program = *run.program;
  residents_.createBlocks();
  grow(scratch_, program.translation->scratchSize);
  for (uint64_t start = 0; start < program.arenaSize; start += largestBuffer()) {
    inArena(start);
    grow(arena_[start / largestBuffer()], std::min(program.arenaSize - start, largestBuffer()));
  }
  if (!program.feeds.empty() && arenaBatch_ == commands_->batch()) commands_->startBatch();
  for (const auto& [index, feed] : program.feeds) {
    const Bytes bytes{run.slots[index], feed.slot.byteSize};
    if (feed.slot.type == DType::String) {
      // The numbers that stand for strings last only as long as this call.
      commands_->write(feed.place, Tensor::fromBytes(DType::Uint8, {std::ssize(bytes)}, bytes));
    } else {
      commands_->write(feed.place, bytes.data(), bytes.size());
    }
  }
  for (const auto& [buffer, use] : program.residents) residents_.use(*use.resident, use.writes);
  // An upload may have started a new batch since the first of them.
  for (const auto& [buffer, use] : program.residents) use.resident->lastBatch = commands_->batch();
  if (program.arenaSize > 0) arenaBatch_ = commands_->batch();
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
  if (to.size() == 0) return;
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
  const std::shared_ptr<Resident> resident = residents_.find(tensor);
  if (!resident) return tensor.setToZero();
  residents_.createBlocks();
  residents_.replace(*resident);
  commands_->clear(resident->place(), tensor.byteSize());
}

}  // namespace gradlet::gpu
