// A session's adapters as the two files that PEFT saves and loads.
#pragma once

#include "training/training_session.h"

namespace gradlet {

/// adapter_config.json and adapter_model.safetensors. They hold copies, so the session may go on.
std::vector<store::OutputFile> exportAdapter(TrainingSession& session);

/// Takes the weights and the alpha of those files, drops the gradients, and starts the optimizer afresh.
/// If they do not fit, nothing changes.
void loadAdapter(TrainingSession& session, Bytes config, Bytes weights);

}  // namespace gradlet
