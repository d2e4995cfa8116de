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

Progress::Progress() : isTerminal_(canRedraw()) {}

void Progress::afterStep(const GradletTask& report) {
  const bool isFirst = ++stepsMade_ == 1;
  if (!(isTerminal_ && isFirst) && sinceShown_.seconds() < (isTerminal_ ? kSecondsPerBar : kSecondsPerLine)) return;
  sinceShown_ = {};
  const auto step = static_cast<uint64_t>(report.step);
  const auto steps = static_cast<uint64_t>(report.steps);
  const double stepsLeft =
      static_cast<double>(report.epochs - report.epoch + 1) * static_cast<double>(steps) - static_cast<double>(step);
  const std::string epoch = text("epoch ", report.epoch, "/", report.epochs);
  const std::string figures =
      text("step ", std::setw(text(steps).size()), step, "/", steps, ", loss ", withDecimals(report.mean_loss, 4), ", ",
           clockText(stepsLeft * sinceStart_.seconds() / static_cast<double>(stepsMade_)), " left");
  if (!isTerminal_) return printLine(text(epoch, ": ", figures));

  const size_t columns = usableColumns();
  const size_t width = std::min(columns - std::min(columns, epoch.size() + figures.size() + 4), kWidestBar);
  const std::string bar = std::string(width * step / steps, '#').append(width, '-').substr(0, width);
  std::printf("\r%s\x1b[K", text(epoch, " [", bar, "] ", figures).substr(0, columns).c_str());
  std::fflush(stdout);
}

void Progress::afterEpoch(const GradletTask& report, const std::string& results) {
  eraseBar();
  printLine(text("epoch ", report.epoch, "/", report.epochs, ": ", results, " (",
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
