// The ABI's generation of tokens.
#include "training/generation.h"

#include "capi/handles.h"

using namespace gradlet;
using namespace gradlet::capi;

static_assert(Generation::kEnd == GRADLET_TOKEN_END && Generation::kNotYet == GRADLET_TOKEN_NOT_YET);

struct GradletGeneration : HandleOf<GradletGeneration> {
  static constexpr std::string_view kKind = "generation";
  GradletGeneration(GradletTrainingSession* owner, Ints prompt, const Option& options)
      : session(owner), generation(checked(owner).session, std::move(prompt), options) {}

  GradletTrainingSession* session;
  Generation generation;
};

GradletGeneration* GradletCreateGeneration(GradletTrainingSession* session, const int32_t* ids, size_t count,
                                           GradletOptions* options) {
  return guardedPointer([&] {
    const std::span prompt = arrayOf(ids, count, "prompt");
    const OptionTree defaults;
    return new GradletGeneration(session, Ints(prompt.begin(), prompt.end()),
                                 Option(options == nullptr ? defaults : checked(options).tree));
  });
}

int GradletGetNextToken(GradletGeneration* generation, int32_t* token) {
  return guarded([&] {
    int32_t& result = required(token, "token");
    TrainingSession& session = checked(checked(generation).session).session;
    result = static_cast<int32_t>(generation->generation.advance(session));
  });
}

void GradletReleaseGeneration(GradletGeneration* generation) {
  if (Handle::isLive(generation, &GradletGeneration::kKind) &&
      Handle::isLive(generation->session, &GradletTrainingSession::kKind)) {
    generation->generation.finish(generation->session->session);
  }
  release(generation);
}
