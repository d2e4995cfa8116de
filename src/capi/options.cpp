// The ABI's settings: those of the engine, of sessions and of runs.
#include <algorithm>

#include "capi/handles.h"
#include "cpu/simd/routines.h"
#include "cpu/thread_pool.h"

using namespace gradlet;
using namespace gradlet::capi;

namespace {

Log logOf(size_t severity, const char* tag) {
  return {logLevelFrom(static_cast<int64_t>(severity)), tag != nullptr ? tag : ""};
}

/// Such entries tune ONNX Runtime's own machinery, and none of them changes a result.
void ignoreConfigEntry(const Log& log, const char* key, const char* value) {
  require(!textOf(key, "key").empty(), "The key of a config entry must not be empty.");
  log.write(LogLevel::Verbose, "Ignoring the config entry ", key, "=", textOf(value, "value"));
}

int setOption(GradletOptions* options, const char* key, FunctionRef<OptionValue()> value) {
  return guarded([&] { checked(options).tree[std::string(textOf(key, "key"))] = value(); });
}

}  // namespace

Runtime& gradlet::capi::runtimeOf(void* session) {
  if (Handle::isLive(session, &GradletInferenceSession::kKind))
    return static_cast<GradletInferenceSession*>(session)->session.runtime();
  return checked(static_cast<GradletTrainingSession*>(session)).session.runtime();
}

void gradlet::capi::logRun(GradletRunOptions* options, std::string_view call) {
  if (options != nullptr) checked(options).log.write(LogLevel::Verbose, "Starting ", call);
}

int OrtInit(int num_threads, int log_level) {
  return guarded([&] {
    Log::setEngineLevel(logLevelFrom(log_level));
    cpu::setThreadCount(num_threads);
    Log().write(LogLevel::Info, "Running on ", cpu::threadCount(), " thread(s) with ", cpu::bestRoutines().name);
  });
}

int GradletGetThreadCount() { return cpu::threadCount(); }

GradletSessionOptions* OrtCreateSessionOptions(size_t optimization_level, bool /*cpu_arena*/, bool /*memory_pattern*/,
                                               size_t execution_mode, bool profiling, const char* profile_prefix,
                                               const char* log_id, size_t log_severity, size_t /*log_verbosity*/,
                                               const char* /*optimized_path*/) {
  return guardedPointer([&] {
    require(optimization_level <= 2 || optimization_level == 99, "The optimization level must be 0, 1, 2 or 99.");
    require(execution_mode <= 1, "The execution mode must be 0 or 1.");
    auto options = std::make_unique<GradletSessionOptions>(SessionOptions{
        .compiler = {.fuse = optimization_level > 0}, .log = logOf(log_severity, log_id), .isProfiling = profiling});
    if (profile_prefix != nullptr && *profile_prefix != '\0') options->profilePrefix = profile_prefix;
    return options.release();
  });
}

int OrtAppendExecutionProvider(GradletSessionOptions* options, const char* name) {
  return guarded([&] {
    checked(options);
    const std::string_view provider = textOf(name, "provider's name");
    require(provider == "cpu" || provider == "CPU" || provider == "wasm", "The execution provider '", provider,
            "' is not available; 'cpu' and 'wasm' are.");
  });
}

int OrtAddFreeDimensionOverride(GradletSessionOptions* options, const char* name, int value) {
  return guarded([&] {
    require(!textOf(name, "dimension's name").empty() && value >= 0,
            "A dimension override needs a name and a size of at least 0.");
    checked(options).options.dimensionOverrides[name] = value;
  });
}

int OrtAddSessionConfigEntry(GradletSessionOptions* options, const char* key, const char* value) {
  return guarded([&] { ignoreConfigEntry(checked(options).options.log, key, value); });
}

int GradletSetMemoryLimit(GradletSessionOptions* options, double bytes) {
  return guarded([&] {
    require(bytes >= 1, "The option 'memoryLimit' must be a number of bytes of at least 1, but it is ", bytes, ".");
    constexpr double kNoLimit = 0x1p60;
    checked(options).options.compiler.memoryLimit = static_cast<uint64_t>(std::min(bytes, kNoLimit));
  });
}

int GradletSetPrecision(GradletSessionOptions* options, const char* precision) {
  return guarded([&] {
    const std::string_view name = textOf(precision, "precision");
    require(name == "float32" || name == "mixed", "The option 'precision' must be 'float32' or 'mixed', but it is '",
            name, "'.");
    checked(options).options.isMixed = name == "mixed";
  });
}

int GradletAddExternalData(GradletSessionOptions* options, const char* path, const void* data, size_t length) {
  return guarded([&] { checked(options).sideFiles[sideFileKey(textOf(path, "path"))] = fileOf(data, length); });
}

void OrtReleaseSessionOptions(GradletSessionOptions* options) { release(options); }

GradletRunOptions* OrtCreateRunOptions(size_t log_severity, size_t /*log_verbosity*/, bool terminate, const char* tag) {
  return guardedPointer([&] { return new GradletRunOptions(terminate, logOf(log_severity, tag)); });
}

int OrtAddRunConfigEntry(GradletRunOptions* options, const char* key, const char* value) {
  return guarded([&] { ignoreConfigEntry(checked(options).log, key, value); });
}

void OrtReleaseRunOptions(GradletRunOptions* options) { release(options); }

GradletOptions* GradletCreateOptions() {
  return guardedPointer([] { return new GradletOptions({}); });
}

GradletOptions* GradletParseOptions(const char* json) {
  return guardedPointer([&] { return new GradletOptions(parseOptionTree(textOf(json, "JSON"))); });
}

int GradletSetNumberOption(GradletOptions* options, const char* key, double value) {
  return setOption(options, key, [&] { return value; });
}

int GradletSetStringOption(GradletOptions* options, const char* key, const char* value) {
  return setOption(options, key, [&] { return std::string(textOf(value, "value")); });
}

void GradletReleaseOptions(GradletOptions* options) { release(options); }

int GradletStartProfiling(void* session) {
  return guarded([&] { runtimeOf(session).startProfiling(); });
}

char* GradletEndProfiling(void* session) {
  return guardedPointer([&] { return copyForCaller(runtimeOf(session).endProfiling()); });
}
