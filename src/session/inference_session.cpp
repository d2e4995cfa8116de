#include "session/inference_session.h"

#include "lower/lowering.h"

namespace gradlet {

InferenceSession::InferenceSession(const std::shared_ptr<const onnx::Model>& model, const SessionOptions& options)
    : runtime_(options),
      computation_("run", model, options.withOverrides(model->inputs), onnx::namesOf(model->outputs),
                   [model, key = random_.key()](Scope& scope, Variant wanted) {
                     lower::Lowering lowering(*model, scope.builder(), {.randomKey = scope.state(key)});
                     for (size_t i = 0; i < model->inputs.size(); ++i)
                       lowering.define(model->inputs[i].name, scope.feeds()[i]);
                     std::vector<std::string> targets;
                     for (const int64_t index : wanted) targets.push_back(model->outputs[index].name);
                     return lowering.run(targets);
                   }) {
  lower::requireSupported(*model, computation_.outputNames(), "model");
}

void InferenceSession::run(Feeds feeds, Variant wanted, OutputAllocator allocateOutput) {
  computation_.run(runtime_, feeds, wanted, allocateOutput);
  random_.advance();
}

}  // namespace gradlet
