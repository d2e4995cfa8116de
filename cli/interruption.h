// Turns Ctrl-C and SIGTERM into an exception at a moment when training can be saved.
#pragma once

namespace gradlet::cli {

struct Interrupted {
  int signal;
};

/// From now on those signals wait for `throwIfInterrupted`. Another one, a second or more later, ends the process.
void deferInterruptions();
void throwIfInterrupted();

}  // namespace gradlet::cli
