// The ABI's training sessions: making them, and running steps.
#include "capi/checkpoint_handle.h"
#include "training/data_errors.h"

using namespace gradlet;
using namespace gradlet::capi;

namespace {

using Graph = TrainingSession::Graph;

const Computation& computationOf(GradletTrainingSession* session, int graph) {
  require(graph >= 0 && graph <= static_cast<int>(Graph::Predict), "The graph must be 0, 1 or 2, but it is ", graph,
          ".");
  return checked(session).session.computation(static_cast<Graph>(graph));
}

struct StepArguments {
  GradletTensor* const* inputs;
  size_t inputCount;
  GradletTensor** outputs;
  size_t outputCount;
  GradletRunOptions* options;
};

int runStep(GradletTrainingSession* session, Graph graph, const StepArguments& arguments,
            FunctionRef<void(Feeds, OutputAllocator)> run) {
  return guarded([&] {
    const Computation& computation = checked(session).session.computation(graph);
    const std::vector<std::string>& names = computation.outputNames();
    require(arguments.outputCount == names.size(), "Expected ", names.size(), " outputs, but got ",
            arguments.outputCount, ".");
    logRun(arguments.options, "a step");
    session->feeds.clear();
    appendFeeds(computation, arrayOf(arguments.inputs, arguments.inputCount, "list of inputs"), session->feeds);
    const auto nameOf = [&](size_t index) -> std::string_view { return names[index]; };
    OutputSlots slots(session->session.runtime(), arrayOf(arguments.outputs, arguments.outputCount, "list of outputs"),
                      session->feeds, nameOf);
    const Feeds feeds = session->feeds;
    callOnBatches(session->session, graph, {std::span(&feeds, 1)}, [&] { run(feeds, slots); });
    slots.commit();
  });
}

}  // namespace

void capi::appendFeeds(const Computation& computation, std::span<GradletTensor* const> inputs,
                       std::vector<TensorView>& feeds) {
  const size_t required = computation.requiredInputCount();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr && computation.mayLeaveOut(i)) {
      feeds.emplace_back();
      continue;
    }
    if (checked(inputs[i]).tensor.type == DType::String)
      fail(ErrorCode::NotImplemented, "A training session takes no strings.");
    feeds.push_back(inputs[i]->tensor.view());
  }
  if (inputs.size() == required) feeds.resize(feeds.size() + computation.inputs().size() - required);
}

GradletTrainingSession* OrtTrainingCreateSession(GradletSessionOptions* options, GradletCheckpoint* checkpoint,
                                                 const void* train_model, size_t train_length, const void* eval_model,
                                                 size_t eval_length, const void* optimizer_model,
                                                 size_t optimizer_length) {
  return guardedPointer([&] {
    const auto readOptionalModel = [&](const void* data, size_t length, std::string_view role) {
      return data == nullptr && length == 0 ? nullptr : loadModel(data, length, role, options);
    };
    const Artifacts artifacts{.checkpoint = checked(checkpoint).withValues(),
                              .train = readOptionalModel(train_model, train_length, "training model"),
                              .evaluate = readOptionalModel(eval_model, eval_length, "eval model"),
                              .optimize = readOptionalModel(optimizer_model, optimizer_length, "optimizer model")};
    require(artifacts.train != nullptr, "The training model is missing.");
    const SessionOptions sessionOptions = sessionOptionsOf(options);
    return new GradletTrainingSession(recipeFromArtifacts(artifacts, sessionOptions), sessionOptions);
  });
}

GradletTrainingSession* GradletCreateTrainingSession(GradletModel* model, GradletOptions* options,
                                                     GradletCheckpoint* resume_from,
                                                     GradletSessionOptions* session_options) {
  return guardedPointer([&] {
    const onnx::Model& contents = checked(model).forTraining();
    const TrainingOptions parsed = parseTrainingOptions(checked(options).tree);
    const SessionOptions sessionOptions = sessionOptionsOf(session_options);
    const Checkpoint* saved = resume_from == nullptr ? nullptr : &checked(resume_from).described();
    Recipe recipe = recipeFromSource(contents, parsed, saved, sessionOptions);
    recipe.state->identity.noteBase(contents, *recipe.forward, recipe.state->checkpoint().parameters);
    auto session = std::make_unique<GradletTrainingSession>(std::move(recipe), sessionOptions);
    if (saved != nullptr) resume_from->loadInto(session.get(), CheckpointLoad::Moment::AtStart);
    model->giveUpWeights();
    return session.release();
  });
}

int OrtTrainingGetModelInputOutputCount(GradletTrainingSession* session, size_t* inputs, size_t* outputs, int graph) {
  return guarded([&] {
    const Computation& computation = computationOf(session, graph);
    required(inputs, "count") = computation.requiredInputCount();
    required(outputs, "count") = computation.outputNames().size();
  });
}

char* OrtTrainingGetModelInputOutputName(GradletTrainingSession* session, size_t index, bool is_input, int graph) {
  return guardedPointer([&] {
    const Computation& computation = computationOf(session, graph);
    return copyForCaller(is_input ? itemAt(computation.inputs(), index).name
                                  : itemAt(computation.outputNames(), index));
  });
}

GradletTensor* GradletGetOptionalInputNames(GradletTrainingSession* session, int graph) {
  return guardedPointer([&] {
    const Computation& computation = computationOf(session, graph);
    const std::span optional = std::span(computation.inputs()).subspan(computation.requiredInputCount());
    return new GradletTensor(HostTensor::listing(onnx::namesOf(optional)));
  });
}

int OrtTrainingRunTrainStep(GradletTrainingSession* session, GradletTensor* const* inputs, size_t input_count,
                            GradletTensor** outputs, size_t output_count, GradletRunOptions* options) {
  return runStep(session, Graph::Train, {inputs, input_count, outputs, output_count, options},
                 [&](Feeds feeds, OutputAllocator allocate) { session->session.trainStep(feeds, allocate); });
}

int GradletStep(GradletTrainingSession* session, GradletTensor* const* inputs, size_t input_count,
                GradletTensor** outputs, size_t output_count, GradletRunOptions* options) {
  return runStep(session, Graph::Train, {inputs, input_count, outputs, output_count, options},
                 [&](Feeds feeds, OutputAllocator allocate) { session->session.step(feeds, allocate); });
}

int OrtTrainingEvalStep(GradletTrainingSession* session, GradletTensor* const* inputs, size_t input_count,
                        GradletTensor** outputs, size_t output_count, GradletRunOptions* options) {
  return runStep(
      session, Graph::Evaluate, {inputs, input_count, outputs, output_count, options},
      [&](Feeds feeds, OutputAllocator allocate) { session->session.evaluate(Graph::Evaluate, feeds, allocate); });
}

int GradletPredict(GradletTrainingSession* session, GradletTensor* const* inputs, size_t input_count,
                   GradletTensor** outputs, size_t output_count, GradletRunOptions* options) {
  return runStep(
      session, Graph::Predict, {inputs, input_count, outputs, output_count, options},
      [&](Feeds feeds, OutputAllocator allocate) { session->session.evaluate(Graph::Predict, feeds, allocate); });
}

int OrtTrainingOptimizerStep(GradletTrainingSession* session, GradletRunOptions* options) {
  return guarded([&] {
    logRun(options, "an optimizer step");
    checked(session).session.runtime().call([&] { session->session.optimizerStep(); });
  });
}

int OrtTrainingLazyResetGrad(GradletTrainingSession* session) {
  return guarded([&] { checked(session).session.resetGradientsLazily(); });
}

void OrtTrainingReleaseSession(GradletTrainingSession* session) { release(session); }
