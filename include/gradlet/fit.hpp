// The loop over a data set, for C++20. gradlet.h describes the options and the tasks.
#pragma once

#include "gradlet/gradlet.hpp"

namespace gradlet::inline v1 {

/// Holds the state of a fit or an evaluation. The session must outlive it, and not move meanwhile.
class Cursor : public detail::Owner<GradletCursor, GradletReleaseCursor> {
 public:
  static Cursor ofFit(TrainingSession& session, const Options& options) {
    return {session, GradletCreateFit(session.get(), options.get())};
  }
  static Cursor ofEvaluation(TrainingSession& session, const Options& options) {
    return {session, GradletCreateEvaluation(session.get(), options.get())};
  }

  /// Goes on from the checkpoint that the session has just loaded.
  void resume() { detail::check(GradletResumeFit(get())); }
  void setBatchCount(size_t count) { detail::check(GradletSetBatchCount(get(), count)); }

  GradletTask task() const {
    GradletTask next{};
    detail::check(GradletGetTask(get(), &next));
    return next;
  }
  void finish(std::span<const Tensors> batches = {}) {
    const std::vector<GradletTensor*> inputs = session_->arrange(graph(), batches);
    const size_t each = batches.empty() ? 0 : inputs.size() / batches.size();
    detail::check(GradletFinishTask(get(), inputs.data(), each, batches.size()));
  }
  /// Takes the task's rows from feeds that hold the whole set.
  void finishFromTable(const Tensors& table) {
    const std::vector<GradletTensor*> inputs = session_->arrange(graph(), {&table, task().batch_count > 0 ? 1U : 0U});
    detail::check(GradletFinishTaskFromTable(get(), inputs.data(), inputs.size()));
  }

  /// JSON: what `fit` or `evaluate` resolves to in the JavaScript API, so far.
  std::string result() const { return detail::takeText(GradletGetCursorResult(get())); }
  /// The `progress` to save a checkpoint with.
  std::string position() const { return detail::takeText(GradletGetFitPosition(get())); }

 private:
  Cursor(TrainingSession& session, GradletCursor* handle) : Owner(handle), session_(&session) {}

  Graph graph() const { return task().kind == GRADLET_TASK_TRAIN ? Graph::Train : Graph::Eval; }

  TrainingSession* session_;
};

namespace detail {

inline double rowCountOf(const Tensors& table) {
  std::optional<size_t> rows;
  for (const auto& [name, tensor] : table) {
    if (tensor.shape().empty()) continue;
    if (tensor.shape()[0] != rows.value_or(tensor.shape()[0]))
      throw Error(GRADLET_INVALID_ARGUMENT, "Each input needs a row for every example, but '" + name + "' differs.");
    rows = tensor.shape()[0];
  }
  return static_cast<double>(rows.value_or(0));
}

}  // namespace detail

/// Trains on feeds that hold the whole set, and returns Cursor::result. For callbacks and checkpoints, use a Cursor.
inline std::string fit(TrainingSession& session, const Tensors& data, Options options = {},
                       const Tensors* validation = nullptr) {
  options.set("data.rows", detail::rowCountOf(data));
  if (validation != nullptr) options.set("validation.rows", detail::rowCountOf(*validation));
  Cursor cursor = Cursor::ofFit(session, options);
  for (GradletTask task = cursor.task(); task.kind != GRADLET_TASK_DONE; task = cursor.task()) {
    if (task.kind == GRADLET_TASK_SAVE)
      throw Error(GRADLET_INVALID_ARGUMENT, "The option 'checkpoint' needs a loop over a Cursor, which can save.");
    cursor.finishFromTable(task.kind == GRADLET_TASK_TRAIN || validation == nullptr ? data : *validation);
  }
  return cursor.result();
}

/// Scores such feeds as one large batch.
inline std::string evaluate(TrainingSession& session, const Tensors& data, Options options = {}) {
  Cursor cursor = Cursor::ofEvaluation(session, options.set("data.rows", detail::rowCountOf(data)));
  while (cursor.task().kind != GRADLET_TASK_DONE) cursor.finishFromTable(data);
  return cursor.result();
}

}  // namespace gradlet::inline v1
