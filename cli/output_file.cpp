#include "output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <deque>
#include <random>
#include <utility>

#include "text.h"

namespace gradlet::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDraftEnding = ".draft";

void requireSuccess(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

/// A file beside the target that goes away unless it takes the target's place. It is named as the JavaScript
/// package's drafts are, TARGET.PROCESS-RANDOM.draft, so that each clears up after the other.
class Draft {
 public:
  explicit Draft(const fs::path& target)
      : target_(target),
        path_(text(target.string(), ".", getpid(), "-", std::random_device()(), kDraftEnding)),
        file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
    requireSuccess(file_ >= 0);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    close(file_);
    unlink(path_.c_str());
  }

  void append(std::span<const std::byte> contents) const {
    while (!contents.empty()) {
      const ssize_t written = ::write(file_, contents.data(), contents.size());
      requireSuccess(written >= 0);
      contents = contents.subspan(written);
    }
  }

  void finish() const {
    // Some file systems have no modes, which is no reason to lose the file.
    if (struct stat old{}; stat(target_.c_str(), &old) == 0) fchmod(file_, old.st_mode & 0777);
    requireSuccess(fsync(file_) == 0);
  }

  void replaceTarget() const { requireSuccess(rename(path_.c_str(), target_.c_str()) == 0); }

 private:
  fs::path target_;
  std::string path_;
  int file_;
};

template <class Work>
void namingFile(const std::string& path, const Work& work) {
  try {
    work();
  } catch (const std::system_error& error) {
    fail("Cannot write '", path, "': ", error.code().message(), ".");
  }
}

fs::path resolve(const fs::path& path) { return fs::weakly_canonical(fs::absolute(path)); }

}  // namespace

OutputFile::OutputFile(std::string path, std::span<const std::string> otherFiles) : path_(std::move(path)) {
  namingFile(path_, [&] {
    target_ = resolve(path_);
    for (const std::string& other : otherFiles) {
      std::error_code unreadable;
      if (!other.empty() && fs::weakly_canonical(fs::absolute(other), unreadable) == target_)
        throw Misuse("Writing '", path_, "' would replace '", other, "', which this command also uses.");
    }
    const fs::file_status status = fs::status(target_);
    if (fs::is_directory(status) || !target_.has_filename()) fail("Cannot write '", path_, "': it names a folder.");
    if (!fs::is_directory(target_.parent_path()))
      fail("Cannot write '", path_, "': there is no folder '", fs::path(path_).parent_path().string(), "'.");
    if (fs::exists(status)) {
      if (!fs::is_regular_file(status)) fail("Cannot write '", path_, "': it is not a regular file.");
      requireSuccess(access(target_.c_str(), W_OK) == 0);
    }
    const Draft trial(target_);
  });
  removeAbandonedDrafts();
}

void OutputFile::requireRoom(uint64_t size) const {
  std::error_code unknown;
  const fs::space_info disk = fs::space(target_.parent_path(), unknown);
  if (!unknown && disk.capacity > 0 && disk.free < size)
    fail("Cannot write '", path_, "': it takes ", bytesText(size), ", and the disk has ", bytesText(disk.free),
         " free.");
}

void OutputFile::writeAll(std::span<const OutputFile> files,
                          const std::function<std::span<const std::byte>(size_t index)>& read) {
  std::deque<Draft> drafts;
  for (size_t i = 0; i < files.size(); ++i) {
    namingFile(files[i].path_, [&] {
      const Draft& draft = drafts.emplace_back(files[i].target_);
      for (auto piece = read(i); !piece.empty(); piece = read(i)) draft.append(piece);
      draft.finish();
    });
  }
  // The first may refer to the others, so it appears last.
  for (size_t i = files.size(); i-- > 0;) namingFile(files[i].path_, [&] { drafts[i].replaceTarget(); });
}

/// A process that is killed as it writes leaves its draft behind.
void OutputFile::removeAbandonedDrafts() const {
  const std::string start = target_.filename().string() + ".";
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(target_.parent_path(), ignored)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(start) || !name.ends_with(kDraftEnding)) continue;
    pid_t writer = 0;
    const char* after = std::from_chars(name.data() + start.size(), name.data() + name.size(), writer).ptr;
    if (writer > 0 && *after == '-' && kill(writer, 0) != 0 && errno == ESRCH) fs::remove(entry, ignored);
  }
}

}  // namespace gradlet::cli
