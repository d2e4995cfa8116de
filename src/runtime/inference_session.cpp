#include "runtime/inference_session.h"

#include "base/error.h"
#include "lower/refusals.h"
#include "runtime/probe.h"

namespace gradlet {
namespace {

std::shared_ptr<const onnx::Model> runnable(const std::shared_ptr<const onnx::Model>& model) {
  lower::requireRunnable(*model, onnx::namesOf(model->outputs));
  return model;
}

}  // namespace

InferenceSession::InferenceSession(const std::shared_ptr<const onnx::Model>& model, const SessionOptions& options)
    : runtime_(options),
      computation_("run", runnable(model), options.withOverrides(model->inputs), onnx::namesOf(model->outputs),
                   [model, this](Scope& scope, Variant wanted) {
                     lower::Lowering lowering(*model, scope.builder(), {.random = random_.bind(scope)});
                     for (size_t i = 0; i < model->inputs.size(); ++i)
                       lowering.define(model->inputs[i].name, scope.feeds()[i]);
                     std::vector<std::string> targets;
                     for (const int64_t index : wanted) targets.push_back(model->outputs[index].name);
                     try {
                       return lowering.run(targets);
                     } catch (const Error&) {
                       failIfTooLong(*model, targets, model->inputs, scope.feeds());
                       throw;
                     }
                   }) {}

void InferenceSession::run(Feeds feeds, Variant wanted, OutputAllocator allocateOutput) {
  runtime_.call([&] { computation_.run(runtime_, feeds, wanted, allocateOutput); });
  runtime_.then([this] { random_.advance(); });
}

}  // namespace gradlet
