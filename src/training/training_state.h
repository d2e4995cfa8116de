// The tensors that a training session's plans read and update. They never move, so plans point at them.
#pragma once

#include <unordered_map>

#include "format/checkpoint.h"
#include "lower/lowering.h"
#include "model/adaptation.h"
#include "runtime/random_stream.h"
#include "runtime/scope.h"
#include "training/identity.h"
#include "training/row_gradients.h"
#include "training/schedule.h"

namespace gradlet {

class TrainingState {
 public:
  struct Entry {
    Parameter* parameter;
    Tensor gradient;  // empty unless the parameter is trainable
    Tensor anchor;    // what a proximal term pulls it toward; empty until there is one
    /// Only for a parameter whose update leaves alone the rows that have no gradient.
    std::unique_ptr<RowGradients> rows;

    bool isKeptAsRows() const { return rows && rows->capacity() > 0; }
  };

  /// `names` are the parameters of `checkpoint` that are in use, in the order of the flat buffer.
  TrainingState(std::shared_ptr<Checkpoint> checkpoint, std::span<const std::string> names);

  Checkpoint& checkpoint() const { return *checkpoint_; }
  const std::vector<Entry>& entries() const { return entries_; }
  std::vector<const Entry*> entries(bool trainableOnly) const;
  /// The values of the parameters, and their moments if asked.
  std::vector<Tensor> tensors(bool trainableOnly, bool withMoments) const;
  const Entry* find(std::string_view name) const;
  /// Fails with the nearest names if there is no such parameter.
  const Entry& at(std::string_view name) const;

  /// Makes every parameter known to `lowering`.
  void defineParameters(Scope& scope, lower::Lowering& lowering) const;
  /// Stops the plan at a gradient that is not finite. Returns the gradients of entries(true), with any proximal term.
  /// One that is kept as rows is those rows.
  ir::Values finiteGradients(Scope& scope) const;
  /// Gives every trainable parameter `count` moments: zeros, unless the checkpoint has them.
  void provideMoments(size_t count) const;
  static ir::Values moments(Scope& scope, const Parameter& parameter);

  /// Notes that a train step updates these running statistics.
  void trackStatistics(const Scope& scope, const ir::Values& statistics);
  bool isTrackedStatistic(const Entry& entry) const;
  size_t statisticCount() const { return statistics_.size(); }
  /// Copies the first `count` to their backups, or back.
  void copyStatistics(Scope& scope, size_t count, bool restores) const;

  /// Anchors the trainable parameters where they are.
  void setProximalTerm(Runtime& runtime, double strength);
  bool hasProximalTerm() const { return proximalStrength_.number(0) != 0; }
  /// Whether there is a proximal term, and then the capacity of each Entry::rows.
  Variant optimizerVariant();

  /// Gives the parameter an Entry::rows.
  void allowRows(std::string_view name);
  /// Those that have one.
  std::span<const Entry* const> entriesWithRows() const { return entriesWithRows_; }

  void setBaseLearningRate(double rate);
  /// That of the next optimizer step.
  double scheduledLearningRate() const { return baseLearningRate * schedule.factorAfter(checkpoint_->completedSteps); }
  /// Sets the tensors below for the next optimizer step.
  void prepareOptimizerStep() const;

  void setAdapterAlpha(Runtime& runtime, double alpha);

  AdapterSet adapters;
  Identity identity;
  RandomStream random;
  /// Apart, so that evaluating does not change how training goes on.
  RandomStream evaluationRandom;
  double baseLearningRate = 0.001;
  Schedule schedule;

  // The optimizer's plan reads these, so that it need not be compiled again when they change.
  Tensor learningRate{DType::Float32, {1}};
  Tensor scheduleFactor{DType::Float32, {1}};
  /// The number of the optimizer step that is about to run, from 1.
  Tensor step{DType::Int64, {1}};

 private:
  struct Statistic {
    Tensor live;
    Tensor backup;
  };

  std::shared_ptr<Checkpoint> checkpoint_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string_view, size_t> positions_;
  std::vector<Statistic> statistics_;
  std::vector<const Entry*> entriesWithRows_;
  Ints optimizerVariant_{0};
  Tensor proximalStrength_{DType::Float32, {}};
};

}  // namespace gradlet
