// The ABI's checkpoints: reading them, loading them into sessions, and saving them.
#include "capi/checkpoint_handle.h"

using namespace gradlet;
using namespace gradlet::capi;

void GradletCheckpoint::take(const StoredTensor& stored, uint64_t offset, Bytes elements) {
  if (keepsValues_) return CheckpointStream::keepElements(stored, offset, elements);
  if (!load_) return;
  checked(target_);
  load_->take(stored.parameter, stored.role, offset, elements);
}

bool GradletCheckpoint::append(Bytes piece) {
  require(!whole_, "This checkpoint has been read already.");
  stream_.append(
      piece, [this](const StoredTensor& stored, uint64_t offset, Bytes elements) { take(stored, offset, elements); });
  return !keepsValues_ && stream_.checkpoint();
}

void GradletCheckpoint::end(std::optional<Bytes> sideFile) {
  append({});
  stream_.end(sideFile);
  if (keepsValues_ || !stream_.checkpoint()->isOutline) {
    whole_ = stream_.checkpoint();
    whole_->isOutline = false;
  }
  if (const std::unique_ptr<CheckpointLoad> load = std::move(load_)) {
    checked(target_);
    load->finish();
  }
}

const Checkpoint& GradletCheckpoint::described() const {
  if (whole_) return *whole_;
  require(!keepsValues_ && stream_.checkpoint(), "The checkpoint's file has not ended yet.");
  return *stream_.checkpoint();
}

const std::shared_ptr<Checkpoint>& GradletCheckpoint::withValues() {
  if (!whole_ && readFile) {
    stream_.rewind();
    load_.reset();
    keepsValues_ = true;
    readFile(*this);
  }
  require(whole_ != nullptr, "Artifacts need a checkpoint that has kept its values, and whose file has ended.");
  return whole_;
}

void GradletCheckpoint::loadInto(GradletTrainingSession* session, CheckpointLoad::Moment moment) {
  TrainingSession& trained = checked(session).session;
  require(&described() != &trained.state().checkpoint(), "The session is training this very checkpoint.");
  if (whole_) {
    trained.load(*whole_, moment);
    return;
  }
  load_.reset();
  stream_.rewind();
  load_ = std::make_unique<CheckpointLoad>(trained.load(described(), moment));
  target_ = session;
  if (readFile) readFile(*this);
}

GradletCheckpoint* OrtTrainingLoadCheckpoint(const void* data, size_t length) {
  return guardedPointer([&] { return new GradletCheckpoint(readCheckpoint(fileOf(data, length))); });
}

GradletCheckpoint* GradletLoadCheckpointWithData(const void* data, size_t length, const void* side_file,
                                                 size_t side_length) {
  return guardedPointer(
      [&] { return new GradletCheckpoint(readCheckpoint(fileOf(data, length), fileOf(side_file, side_length))); });
}

GradletCheckpoint* GradletCreateCheckpoint(const char* allowed_mismatches, bool keeps_values) {
  return guardedPointer([&] {
    return new GradletCheckpoint(Mismatches::parse(allowed_mismatches != nullptr ? allowed_mismatches : ""),
                                 keeps_values);
  });
}

int GradletAppendToCheckpoint(GradletCheckpoint* checkpoint, const void* data, size_t length, bool* has_outline) {
  return guarded([&] {
    const bool hasOutline = checked(checkpoint).append(fileOf(data, length));
    if (has_outline != nullptr) *has_outline = hasOutline;
  });
}

int GradletEndCheckpoint(GradletCheckpoint* checkpoint, const void* side_file, size_t side_length) {
  return guarded([&] {
    checked(checkpoint).end(side_file != nullptr ? std::optional(fileOf(side_file, side_length)) : std::nullopt);
  });
}

void OrtTrainingReleaseCheckpoint(GradletCheckpoint* checkpoint) { release(checkpoint); }

int GradletLoadCheckpoint(GradletTrainingSession* session, GradletCheckpoint* checkpoint) {
  return guarded([&] { checked(checkpoint).loadInto(session, CheckpointLoad::Moment::Later); });
}

GradletFiles* GradletSaveCheckpointFile(GradletTrainingSession* session, bool optimizer_state, bool trainable_only,
                                        const char* progress) {
  return guardedPointer([&] {
    const SaveOptions options{optimizer_state, trainable_only, progress != nullptr ? progress : ""};
    return new GradletFiles({checked(session).session.saveInPieces(options)});
  });
}

GradletTensor* GradletSaveCheckpoint(GradletTrainingSession* session, bool optimizer_state, bool trainable_only) {
  return guardedPointer([&] {
    return new GradletTensor(HostTensor::sharing(
        checked(session).session.save({.optimizerState = optimizer_state, .trainableOnly = trainable_only})));
  });
}
