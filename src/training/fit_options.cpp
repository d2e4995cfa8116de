#include "training/fit_options.h"

#include "base/detailed_error.h"

namespace gradlet {
namespace {

std::optional<Batching> validationOf(const Option& root, Batching& data, bool shuffles, BatchRules rules) {
  const Option validation = root["validation"];
  if (!validation.exists()) return std::nullopt;
  if (validation.isObject()) return Batching(validation, "the validation data", root, rules);
  const double share = validation.number(0, 0, 1);
  if (share == 0) return std::nullopt;
  if (data.isStream()) {
    failOnOption("validation", "A 'validation' of ", share, " needs feeds that hold the whole set. With batches, give ",
                 "the validation data itself.");
  }
  return data.holdOut(share, !shuffles);
}

}  // namespace

FitOptions::FitOptions(const Option& root, const TrainingSession& session)
    : epochs(root["epochs"].count(1)),
      accumulate(root["accumulate"].count(1)),
      shuffles(root["shuffle"].flag(true)),
      reportsSteps(root["reportSteps"].flag(true)),
      keepsLosses(root["keepLosses"].flag(false)),
      data(root["data"], "the data", root, session.batchRules()),
      validation(validationOf(root, data, shuffles, session.batchRules())) {
  root.allowOnly({"data", "epochs", "batchSize", "shuffle", "dropLast", "accumulate", "validation", "earlyStopping",
                  "checkpoint", "reportSteps", "keepLosses"});
  data.requireBatches();
  if (validation) validation->requireBatches();
  if (const Option stopping = root["earlyStopping"]; stopping.exists()) {
    stopping.allowOnly({"patience", "minDelta"});
    if (!stopping["patience"].exists()) stopping["patience"].reject("a number of epochs");
    if (!validation)
      failOnOption("earlyStopping", "The option 'earlyStopping' needs 'validation', whose loss it watches.");
    earlyStopping = {stopping["patience"].integer(0, 0), stopping["minDelta"].number(0, 0)};
  }
  if (const Option checkpoint = root["checkpoint"]; checkpoint.exists()) {
    constexpr double kDefaultSeconds = 30;
    checkpoint.allowOnly({"everySteps", "everySeconds"});
    saving = {checkpoint["everySteps"].count(INT64_MAX), checkpoint["everySeconds"].number(kDefaultSeconds, 0)};
  }
}

}  // namespace gradlet
