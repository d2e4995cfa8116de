// The calls on training sessions that JavaScript has no need of.
#include "capi/checkpoint_handle.h"
#include "model/inspection.h"

using namespace gradlet;
using namespace gradlet::capi;

GradletTrainingSession* GradletCreateArtifactSession(GradletCheckpoint* checkpoint, GradletModel* train_model,
                                                     GradletModel* eval_model, GradletModel* optimizer_model,
                                                     GradletSessionOptions* options) {
  return guardedPointer([&] {
    const auto share = [](GradletModel* model) { return std::make_shared<onnx::Model>(checked(model).contents()); };
    const Artifacts artifacts{.checkpoint = checked(checkpoint).withValues(),
                              .train = share(train_model),
                              .evaluate = eval_model != nullptr ? share(eval_model) : nullptr,
                              .optimize = optimizer_model != nullptr ? share(optimizer_model) : nullptr};
    const SessionOptions sessionOptions = sessionOptionsOf(options);
    auto* session = new GradletTrainingSession(recipeFromArtifacts(artifacts, sessionOptions), sessionOptions);
    for (GradletModel* model : {train_model, eval_model, optimizer_model}) {
      if (model != nullptr) model->giveUpWeights();
    }
    return session;
  });
}

int GradletSetSeed(GradletTrainingSession* session, int64_t seed) {
  return guarded([&] {
    TrainingState& state = checked(session).session.state();
    state.random.moveTo(seed, 0);
    state.evaluationRandom.moveTo(~seed, 0);
  });
}

char* GradletInspectInputs(GradletTrainingSession* session, int graph) {
  return guardedPointer([&] {
    require(graph >= GRADLET_GRAPH_TRAIN && graph <= GRADLET_GRAPH_PREDICT, "There is no graph ", graph, ".");
    const Computation& computation = checked(session).session.computation(static_cast<TrainingSession::Graph>(graph));
    return copyForCaller(
        describeValues(std::span(computation.inputs()).first(computation.requiredInputCount()), false).text());
  });
}
