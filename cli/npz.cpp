#include "npz.h"

#include <zip.h>

#include <filesystem>
#include <fstream>

#include "npy.h"
#include "text.h"

namespace gradlet::cli {
namespace {

constexpr std::string_view kExtension = ".npy";
constexpr uint64_t kBestDeflateRatio = 1032;

std::string whyNotOpened(const std::string& path, int code) {
  std::string start(kNpySignature.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  if (start == kNpySignature) return "it is a single .npy array. Save named arrays with numpy.savez";
  if (code == ZIP_ER_NOZIP && !start.starts_with("PK")) return "it is not an .npz file, such as numpy.savez writes";
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  return start.starts_with("PK") ? text("it is cut off or damaged (", cause, ")") : cause;
}

}  // namespace

NpzFile::NpzFile(const std::string& path) : path_(path), archive_(nullptr, zip_discard) {
  std::error_code error;
  size_ = std::filesystem::file_size(path, error);
  if (error) fail("Cannot read '", path, "': ", error.message(), ".");
  int code = 0;
  archive_.reset(zip_open(path.c_str(), ZIP_RDONLY, &code));
  if (!archive_) fail("Cannot read '", path, "': ", whyNotOpened(path, code), ".");
  for (int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) {
    const char* entry = zip_get_name(archive_.get(), index, 0);
    const std::string name = entry != nullptr ? entry : "";
    if (name.ends_with(kExtension)) entries_[name.substr(0, name.size() - kExtension.size())] = index;
  }
}

std::vector<std::string> NpzFile::arrayNames() const {
  std::vector<std::string> names;
  for (const auto& [name, index] : entries_) names.push_back(name);
  return names;
}

Array NpzFile::read(const std::string& name) const {
  try {
    return readEntry(entries_.at(name));
  } catch (const std::runtime_error& error) {
    fail("Cannot read the array '", name, "' in '", path_, "': ", error.what(), ".");
  }
}

Array NpzFile::readEntry(uint64_t index) const {
  zip_stat_t entry;
  if (zip_stat_index(archive_.get(), index, 0, &entry) != 0) fail(zip_strerror(archive_.get()));
  // The size decides what is allocated, so it must be one that the file can hold.
  if (entry.comp_method != ZIP_CM_STORE && entry.comp_method != ZIP_CM_DEFLATE)
    fail("it has the zip compression method ", entry.comp_method, ", but NumPy stores or deflates");
  if (entry.size / (entry.comp_method == ZIP_CM_STORE ? 1 : kBestDeflateRatio) > size_)
    fail("it is damaged (it claims ", entry.size, " bytes)");

  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(archive_.get(), index, 0), zip_fclose);
  if (!file) fail(zip_strerror(archive_.get()));
  const auto readSome = [&](std::span<std::byte> buffer) {
    // zlib counts in 32 bits.
    const int64_t count = zip_fread(file.get(), buffer.data(), std::min<size_t>(buffer.size(), 1 << 30));
    if (count < 0) fail("it is damaged (", zip_file_strerror(file.get()), ")");
    return count;
  };
  Array array = readNpy(entry.size, [&](std::span<std::byte> buffer) {
    while (!buffer.empty()) {
      const int64_t count = readSome(buffer);
      if (count == 0) fail("it is cut off");
      buffer = buffer.subspan(count);
    }
  });
  // libzip compares the checksum only when it is asked for more.
  std::byte spare{};
  if (readSome({&spare, 1}) != 0) fail("it is damaged (it is longer than it claims)");
  return array;
}

}  // namespace gradlet::cli
