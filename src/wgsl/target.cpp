#include "wgsl/target.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "wgsl/library.h"

namespace gradlet::wgsl {
namespace {

/// WebGPU's default limit on a uniform binding.
constexpr size_t kLargestParameters = 65536;
/// The members with which every shader's `sizes` begins.
constexpr size_t kHeaderWords = 4;
/// A check numbers the elements of its whole dispatch in 30 bits.
constexpr int64_t kMostSharedWorkgroups = 1 << 21;
/// This keeps the search for a batch short in a long run of maps, such as the steps of an unrolled loop.
constexpr size_t kMostOpen = 32;

size_t wordsOfJob(const Shader& shader) { return roundUp<size_t>(kHeaderWords + shader.parameters().size(), 4); }

size_t jobRoomOf(const Shader& shader) { return kLargestParameters / sizeof(uint32_t) / wordsOfJob(shader); }

std::array<int64_t, 3> gridOf(int64_t workgroups, int64_t limit) {
  const int64_t layers = divideRoundingUp(workgroups, limit * limit);
  if (layers > limit) {
    fail(ErrorCode::RuntimeException, "One step takes ", workgroups, " workgroups, but the GPU runs at most ", limit,
         " along each axis. Try a smaller batch.");
  }
  const int64_t lines = divideRoundingUp(workgroups, limit * layers);
  return {divideRoundingUp(workgroups, lines * layers), lines, layers};
}

}  // namespace

void Target::beginStep(size_t index, bool isBesideLast) {
  step_ = index;
  if (!isBesideLast) family_ = index;
}

plan::Location Target::scratch(uint64_t size) {
  if (size > setting.device.bufferSize) {
    fail(ErrorCode::RuntimeException, "One step needs a buffer of ", size, " bytes, but the GPU's hold at most ",
         setting.device.bufferSize, ". Try a smaller batch.");
  }
  translation_.scratchSize = std::max(translation_.scratchSize, size);
  return {kScratch};
}

void Target::add(const Shader& shader, int64_t workgroups) {
  flush();
  Batch batch{shader, shader.source()};
  join(batch, shader, workgroups);
  emit(batch);
}

void Target::addJob(const Shader& shader, int64_t workgroups, std::span<const Access> accesses) {
  if (open_.size() == kMostOpen || (!open_.empty() && open_.back().shader.writesStatus)) flush();
  const std::string source = shader.source();
  Batch* chosen = nullptr;
  for (Batch& batch : std::views::reverse(open_)) {
    if (conflicts(batch, accesses)) break;
    if (!hasRoom(batch, shader, source, workgroups)) continue;
    chosen = &batch;
    break;
  }
  if (chosen == nullptr) chosen = &open_.emplace_back(Batch{shader, source});
  join(*chosen, shader, workgroups);
  for (const Access& access : accesses) chosen->accesses.push_back({access, family_});
}

void Target::addCheck(const Shader& shader, int64_t workgroups, const plan::Check& check, bool mayShare) {
  const std::string source = shader.source();
  if (!mayShare || open_.empty() || !hasRoom(open_.back(), shader, source, workgroups)) {
    flush();
    open_.push_back({shader, source});
  }
  join(open_.back(), shader, workgroups, &check);
}

bool Target::hasRoom(const Batch& batch, const Shader& shader, const std::string& source, int64_t workgroups) const {
  const int64_t perAxis = setting.device.workgroupsPerAxis;
  return batch.source == source && batch.shader.buffers() == shader.buffers() &&
         batch.jobs.size() < jobRoomOf(shader) &&
         batch.workgroups + workgroups <= std::min(kMostSharedWorkgroups, perAxis * perAxis);
}

bool Target::conflicts(const Batch& batch, std::span<const Access> accesses) const {
  for (const Owned& earlier : batch.accesses) {
    for (const Access& access : accesses) {
      if (access.conflictsWith(earlier.access) && earlier.family != family_) return true;
    }
  }
  return false;
}

void Target::join(Batch& batch, const Shader& shader, int64_t workgroups, const plan::Check* check) const {
  batch.jobs.push_back({shader.parameters(), workgroups, step_, check});
  batch.workgroups += workgroups;
}

void Target::emit(const Batch& batch) {
  const size_t jobWords = wordsOfJob(batch.shader);
  const size_t jobRoom = batch.jobs.size() > 1 ? jobRoomOf(batch.shader) : 1;
  const auto [known, isNew] =
      sourceNumbers_.emplace(jobRoom > 1 ? batch.shader.source(jobRoom) : batch.source, translation_.sources.size());
  if (isNew) translation_.sources.push_back(withLibrary(known->first));

  const size_t dispatch = translation_.dispatches.size();
  std::vector<uint32_t> words;
  int64_t first = 0;
  for (const Job& job : batch.jobs) {
    if (job.check != nullptr) translation_.checks.push_back({*job.check, dispatch, first});
    for (const int64_t number :
         Ints{first, first + job.workgroups, std::ssize(batch.jobs), std::ssize(translation_.dispatches) + 1})
      words.push_back(static_cast<uint32_t>(number));
    words.insert(words.end(), job.parameters.begin(), job.parameters.end());
    words.resize(roundUp(words.size(), jobWords));
    first += job.workgroups;
  }
  translation_.dispatches.push_back({known->second, gridOf(batch.workgroups, setting.device.workgroupsPerAxis),
                                     batch.shader.buffers(), std::move(words), jobRoom * jobWords * sizeof(uint32_t),
                                     batch.shader.writesStatus, batch.jobs[0].step});
}

void Target::flush() {
  for (const Batch& batch : open_) emit(batch);
  open_.clear();
}

Translation Target::finish() {
  flush();
  return std::move(translation_);
}

}  // namespace gradlet::wgsl
