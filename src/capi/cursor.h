// The handle of a cursor.
#pragma once

#include "capi/handles.h"
#include "training/fit.h"

struct GradletCursor : gradlet::capi::HandleOf<GradletCursor> {
  static constexpr std::string_view kKind = "cursor";
  GradletCursor(GradletTrainingSession* owner, std::unique_ptr<gradlet::Cursor> contents, gradlet::Fit* asFit)
      : session(owner), cursor(std::move(contents)), fit(asFit) {}

  /// These fail if the session has been released.
  gradlet::Cursor& live() const {
    gradlet::capi::checked(session);
    return *cursor;
  }
  const gradlet::Computation& computationFor(const gradlet::Task& task) const {
    using Graph = gradlet::TrainingSession::Graph;
    return gradlet::capi::checked(session).session.computation(
        task.kind == gradlet::Task::Kind::Train ? Graph::Train : Graph::Evaluate);
  }

  GradletTrainingSession* session;
  std::unique_ptr<gradlet::Cursor> cursor;
  gradlet::Fit* fit;  // null for an evaluation
};
