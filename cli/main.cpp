// The gradlet command. Here its outcome becomes an exit code.
#include <csignal>
#include <cstdio>

#include "commands.h"
#include "interruption.h"
#include "text.h"

using namespace gradlet::cli;

namespace {

constexpr int kFailure = 1;
constexpr int kMisuse = 2;

void runCommandLine(int count, char** arguments) {
  // A limit on the size of files is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  const std::optional<Command> command = parseCommandLine(count, arguments);
  if (!command) return;
  std::visit([](const auto& chosen) { run(chosen); }, *command);
  const bool printsResult =
      std::holds_alternative<InspectCommand>(*command) || std::holds_alternative<ProfileCommand>(*command);
  if (printsResult && (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)) fail("Cannot write to standard output.");
}

}  // namespace

int main(int count, char** arguments) {
  try {
    runCommandLine(count, arguments);
    return 0;
  } catch (const Interrupted& interruption) {
    return 128 + interruption.signal;
  } catch (const Misuse& error) {
    printProblem("error", error.what());
    return kMisuse;
  } catch (const std::bad_alloc&) {
    printProblem("error", "Memory ran out.");
  } catch (const gradlet::Error& error) {
    printProblem("error", withFlags(error.what()));
  } catch (const std::exception& error) {
    printProblem("error", error.what());
  }
  return kFailure;
}
