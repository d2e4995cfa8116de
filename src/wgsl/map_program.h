// A map program as WGSL statements.
#pragma once

#include "wgsl/shader.h"

namespace gradlet::wgsl {

/// The name of a value in one lane.
std::string nameOf(plan::ValueId value, int64_t lane);

/// How many neighbouring positions a thread should take, where they come in runs of `length`.
inline int64_t lanesFor(int64_t length) { return length % 4 == 0 ? 4 : 1; }

/// Runs `program` at `position`, a variable that must be a multiple of `lanes`, and at the positions up to the next.
/// The caller has defined any head.
void emitProgram(Shader& shader, const plan::MapProgram& program, int64_t lanes);

}  // namespace gradlet::wgsl
