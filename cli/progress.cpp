#include "progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iomanip>

#include "text.h"

namespace gradlet::cli {
namespace {

constexpr double kSecondsPerBar = 0.1;
constexpr double kSecondsPerLine = 5;
constexpr size_t kWidestBar = 30;

bool canRedraw() {
  const char* kind = std::getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

/// A line that reaches the last column wraps, and cannot be drawn over.
size_t usableColumns() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
}

/// "1:05" or "2:01:05"
std::string clockText(double duration) {
  const auto seconds = static_cast<int64_t>(std::min(std::ceil(duration), 1e15));
  const auto twoDigits = [](int64_t number) { return text(":", std::setw(2), std::setfill('0'), number % 60); };
  return text(seconds < 3600 ? text(seconds / 60) : text(seconds / 3600, twoDigits(seconds / 60)), twoDigits(seconds));
}

}  // namespace

Progress::Progress(uint64_t epochs, uint64_t stepsPerEpoch)
    : epochs_(epochs), stepsPerEpoch_(stepsPerEpoch), isTerminal_(canRedraw()) {}

void Progress::afterStep(const Position& position) {
  const bool isFirst = ++stepsMade_ == 1;
  if (!(isTerminal_ && isFirst) && sinceShown_.seconds() < (isTerminal_ ? kSecondsPerBar : kSecondsPerLine)) return;
  sinceShown_ = {};
  const uint64_t step = std::min(position.current.steps, stepsPerEpoch_);
  const double stepsLeft = static_cast<double>(epochs_ - position.epochs.size()) * static_cast<double>(stepsPerEpoch_) -
                           static_cast<double>(step);
  const std::string epoch = text("epoch ", position.epochs.size() + 1, "/", epochs_);
  const std::string figures =
      text("step ", std::setw(text(stepsPerEpoch_).size()), step, "/", stepsPerEpoch_, ", loss ",
           withDecimals(position.current.meanLoss(), 4), ", ",
           clockText(stepsLeft * sinceStart_.seconds() / static_cast<double>(stepsMade_)), " left");
  if (!isTerminal_) return printLine(text(epoch, ": ", figures));

  const size_t columns = usableColumns();
  const size_t width = std::min(columns - std::min(columns, epoch.size() + figures.size() + 4), kWidestBar);
  const std::string bar = std::string(width * step / stepsPerEpoch_, '#').append(width, '-').substr(0, width);
  std::printf("\r%s\x1b[K", text(epoch, " [", bar, "] ", figures).substr(0, columns).c_str());
  std::fflush(stdout);
}

void Progress::afterEpoch(const Position& position) {
  eraseBar();
  printLine(text("epoch ", position.epochs.size(), "/", epochs_, ": ", describe(position.epochs.back()), " (",
                 withDecimals(sinceEpoch_.seconds(), 1), " s)"));
  sinceEpoch_ = {};
  if (!isTerminal_) sinceShown_ = {};
}

void Progress::eraseBar() const {
  if (!isTerminal_) return;
  std::fputs("\r\x1b[K", stdout);
  std::fflush(stdout);
}

}  // namespace gradlet::cli
