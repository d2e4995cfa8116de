// A checkpoint behind the ABI: whole, or being read in pieces.
#pragma once

#include <functional>

#include "capi/handles.h"
#include "training/checkpoint_load.h"

struct GradletCheckpoint : gradlet::capi::HandleOf<GradletCheckpoint> {
  static constexpr std::string_view kKind = "checkpoint";
  explicit GradletCheckpoint(gradlet::Checkpoint contents)
      : whole_(std::make_shared<gradlet::Checkpoint>(std::move(contents))) {}
  GradletCheckpoint(gradlet::Mismatches allowed, bool keepsValues) : stream_(allowed), keepsValues_(keepsValues) {}

  /// Returns whether there is an outline that a session can take.
  bool append(gradlet::Bytes piece);
  void end(std::optional<gradlet::Bytes> sideFile);

  /// Its tensors may lack their elements.
  const gradlet::Checkpoint& described() const;
  const std::shared_ptr<gradlet::Checkpoint>& withValues();
  void loadInto(GradletTrainingSession* session, gradlet::CheckpointLoad::Moment moment);

  /// Appends all of the file and ends it. It is set where the engine itself holds the file open.
  std::function<void(GradletCheckpoint&)> readFile;

 private:
  void take(const gradlet::StoredTensor& stored, uint64_t offset, gradlet::Bytes elements);

  std::shared_ptr<gradlet::Checkpoint> whole_;
  gradlet::CheckpointStream stream_;
  bool keepsValues_ = true;
  /// Where the elements are going, if they are going into a session.
  GradletTrainingSession* target_ = nullptr;
  std::unique_ptr<gradlet::CheckpointLoad> load_;
};
