// gradlet profile: times training steps on one batch, and adds up the engine's profile by node.
#include <sys/resource.h>

#include <algorithm>

#include "commands.h"
#include "json.h"
#include "made_up_batch.h"
#include "sessions.h"

namespace gradlet::cli {
namespace {

/// They compile the plans and touch the memory.
constexpr int kWarmUpSteps = 2;

/// In one step, forward and backward together.
struct NodeCost {
  std::string node;
  std::string operatorName;
  double milliseconds = 0;
  uint64_t flops = 0;
  uint64_t bytes = 0;

  void add(const NodeCost& other) {
    milliseconds += other.milliseconds;
    flops += other.flops;
    bytes += other.bytes;
  }
};

struct Memory {
  uint64_t parameters = 0;
  uint64_t gradients = 0;
  uint64_t optimizerState = 0;
  uint64_t working = 0;
  uint64_t processPeak = 0;
};

struct Report {
  size_t batchSize = 0;
  NodeCost total;
  std::vector<NodeCost> nodes;  // the slowest first
  Memory memory;
};

void addEntries(Report& report, const Json& entries, size_t steps) {
  std::map<std::string, NodeCost> byNode;
  for (const Json& entry : entries) {
    NodeCost cost{entry.at("node"), entry.at("operator"),
                  entry.at("milliseconds").get<double>() / static_cast<double>(steps), entry.at("flops"),
                  entry.at("bytes")};
    if (entry.at("computation") == "optimizer") {
      cost.node = "(optimizer)";
      cost.operatorName.clear();
    }
    if (cost.node.empty()) cost.node = "(loss)";
    byNode.try_emplace(cost.node, NodeCost{cost.node, cost.operatorName}).first->second.add(cost);
    report.total.add(cost);
    report.memory.working = std::max(report.memory.working, entry.at("workingBytes").get<uint64_t>());
  }
  for (const auto& [name, cost] : byNode) report.nodes.push_back(cost);
  std::ranges::stable_sort(report.nodes, std::greater(), &NodeCost::milliseconds);
}

void addState(Memory& memory, const TrainingSession& session) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  memory.processPeak = static_cast<uint64_t>(usage.ru_maxrss);  // in bytes, where Linux counts kibibytes
#else
  memory.processPeak = static_cast<uint64_t>(usage.ru_maxrss) * 1024;
#endif
  for (const auto& [name, value] : session.getParameters()) memory.parameters += value.bytes().size();
  for (const auto& [name, value] : session.getGradients()) memory.gradients += value.bytes().size();
  // The optimizer keeps as many tensors for one parameter as for another.
  size_t moments = 0;
  const Checkpoint state(session.saveCheckpoint({.trainableOnly = true}).bytes());
  for (const StoredParameter& parameter : summarize(state).parameters)
    moments = std::max(moments, parameter.momentCount);
  memory.optimizerState = moments * memory.gradients;
}

Json toJson(const Report& report) {
  Json nodes = Json::array();
  for (const NodeCost& cost : report.nodes) {
    nodes.push_back({{"node", cost.node},
                     {"operator", cost.operatorName},
                     {"milliseconds", cost.milliseconds},
                     {"flops", cost.flops},
                     {"bytes", cost.bytes}});
  }
  const Memory& memory = report.memory;
  return {{"batchSize", report.batchSize},
          {"threads", GradletGetThreadCount()},
          {"instructionSet", GradletGetInstructionSet()},
          {"milliseconds", report.total.milliseconds},
          {"memory",
           {{"parameters", memory.parameters},
            {"gradients", memory.gradients},
            {"optimizerState", memory.optimizerState},
            {"working", memory.working},
            {"processPeak", memory.processPeak}}},
          {"nodes", nodes}};
}

void print(const Report& report, size_t top) {
  const double total = report.total.milliseconds;
  printLine(text("A step on ", countOf(report.batchSize, "example"), " takes ", withDecimals(total, 3), " ms on ",
                 countOf(GradletGetThreadCount(), "thread"), " with ", GradletGetInstructionSet(), "."));
  std::vector<NodeCost> listed = report.nodes;
  if (listed.size() > top) {
    NodeCost rest{text("(", listed.size() - top, " more)")};
    for (const NodeCost& cost : std::span(listed).subspan(top)) rest.add(cost);
    listed.resize(top);
    listed.push_back(rest);
  }
  Table rows{{"Node", "Operator", "ms", "Share", "GFLOP/s", "Memory"}};
  for (const auto& [node, operatorName, milliseconds, flops, bytes] : listed) {
    rows.push_back(
        {node, operatorName, withDecimals(milliseconds, 3), withDecimals(100 * milliseconds / total, 1) + "%",
         flops > 0 ? withDecimals(static_cast<double>(flops) / milliseconds / 1e6, 1) : "", bytesText(bytes)});
  }
  printLine();
  printTable(rows, 2);
  printLine();
  printLine("Memory");
  const Memory& memory = report.memory;
  printTable({{"Parameters", bytesText(memory.parameters)},
              {"Gradients", bytesText(memory.gradients)},
              {"Optimizer state", bytesText(memory.optimizerState)},
              {"Working memory, which the nodes share", bytesText(memory.working)},
              {"The whole process at its peak", bytesText(memory.processPeak)}},
             1);
}

}  // namespace

void run(const ProfileCommand& command) {
  const Setup& setup = command.setup;
  OptionSet options = setup.options;
  const bool makesUpData = setup.data.path.empty();
  if (makesUpData && !options.has("loss") && !isArtifactFolder(setup.model)) options.set("loss.type", "mse");
  initialize(setup.threads);
  TrainingSession session = openSession(setup.model, options, setup.startCheckpoint, setup.allowedMismatches).session;
  applyLearningRate(session, options);

  Report report{.batchSize = chooseBatchSize(session, setup.batchSize)};
  BatchStorage storage;
  Tensors batch;
  if (makesUpData) {
    batch = makeUpBatch(session, report.batchSize, command.dimensions, storage);
  } else {
    const Dataset data = loadDataset(setup.data, session, Graph::Train, report.batchSize);
    report.batchSize = std::min(report.batchSize, data.rows());
    batch = data.batch(orderAsStored(report.batchSize), storage);
  }
  for (int step = 0; step < kWarmUpSteps; ++step) session.step(batch);
  session.startProfiling();
  for (size_t step = 0; step < command.steps; ++step) session.step(batch);
  addEntries(report, parseJson(session.endProfiling()), command.steps);
  addState(report.memory, session);
  if (command.asJson) return printJson(toJson(report));
  print(report, command.top);
}

}  // namespace gradlet::cli
