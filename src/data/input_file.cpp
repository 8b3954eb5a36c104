#include "data/input_file.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "base/checksum.h"
#include "data/threads.h"

namespace ingot::data {
namespace {

hub::Lease temporary_file(std::string_view bytes) {
  std::string name = fs::temp_directory_path() / "ingot-pipe-XXXXXX";
  const int descriptor = ::mkstemp(name.data());
  if (descriptor < 0)
    throw std::system_error(errno, std::generic_category(), "cannot create " + name);
  ::close(descriptor);
  hub::Lease lease(new fs::path(name), [](const fs::path* path) {
    std::error_code ignored;
    fs::remove(*path, ignored);
    delete path;
  });
  OutputFile(*lease).write(bytes);
  return lease;
}

}  // namespace

InputFile::InputFile(std::string path) : name_(std::move(path)) {
  std::error_code error;
  size_ = static_cast<int64_t>(fs::file_size(name_, error));
  if (!error) return;
  const MappedFile pipe(name_);
  size_ = std::ssize(pipe.bytes());
  copy_ = temporary_file(pipe.bytes());
}

InputFile::InputFile(std::string name, std::string_view content)
    : name_(std::move(name)), size_(std::ssize(content)), copy_(temporary_file(content)) {}

InputFile::InputFile(hub::RemoteFile file, const hub::Remote& remote)
    : name_(file.name),
      size_(file.size),
      download_(std::make_shared<Download>(std::move(file), remote)) {
  if (size_ == 0) size_ = static_cast<int64_t>(fs::file_size(*fetch()));
}

bool InputFile::is_here() const { return !download_ || download_->remote.has(download_->file); }

hub::Lease InputFile::fetch(const std::stop_token& stop) const {
  if (!download_) return copy_ ? copy_ : std::make_shared<fs::path>(name_);
  auto lease = download_->remote.fetch(download_->file, stop);
  if (!lease) throw Interrupted();
  return lease;
}

bool InputFile::comes_in_parts() const {
  return !is_here() && download_->remote.serves_parts(download_->file);
}

hub::Lease InputFile::fetch_part(hub::ByteRange part, const std::stop_token& stop) const {
  auto lease = download_->remote.fetch_part(download_->file, part, stop);
  if (!lease) throw Interrupted();
  return lease;
}

int64_t total_size(std::span<const InputFile> files) {
  int64_t total = 0;
  for (const auto& file : files) total += file.size();
  return total;
}

std::string name_files(std::span<const InputFile> files) {
  if (files.size() < 2) return files.empty() ? "" : files.front().name();
  return fmt::format("{} and {} more file{}", files.front().name(), files.size() - 1,
                     files.size() > 2 ? "s" : "");
}

std::string fingerprint_files(std::span<const InputFile> files) {
  constexpr int64_t kMostBytesRead = 256'000'000;
  constexpr int64_t kSamples = 256;
  constexpr size_t kSampleBytes = 16 << 10;
  const int64_t total = total_size(files);
  const int64_t stride = total / kSamples + 1;
  std::string facts;
  int64_t next_sample = 0;  // from the start of the file at hand
  for (const auto& file : files) {
    facts += fmt::format(" {} ", file.size());
    if (file.is_remote()) {
      facts += file.version();
    } else if (total <= kMostBytesRead) {
      facts += file_checksum(*file.fetch());
    } else if (next_sample < file.size()) {
      const MappedFile mapped(*file.fetch());
      const auto bytes = mapped.bytes();
      for (; next_sample < std::ssize(bytes); next_sample += stride) {
        facts += checksum(bytes.substr(next_sample, kSampleBytes));
        mapped.release(bytes);
      }
      facts += checksum(bytes.substr(bytes.size() - std::min(bytes.size(), kSampleBytes)));
    }
    next_sample = std::max<int64_t>(next_sample - file.size(), 0);
  }
  return checksum(facts);
}

}  // namespace ingot::data
