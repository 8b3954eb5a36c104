#include "hub/download.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/checksum.h"
#include "base/console.h"
#include "base/progress.h"
#include "base/units.h"
#include "hub/address.h"
#include "hub/environment.h"
#include "hub/http.h"
#include "hub/sha256.h"

namespace ingot::hub {
namespace {

constexpr size_t kProbeBytes = 64 << 10;
constexpr int kRangeNotSatisfiable = 416;
constexpr int kMostCorruptCopies = 3;

bool is_web_page(const Response& response, std::string_view head) {
  head.remove_prefix(std::min(head.size(), head.find_first_not_of(" \t\r\n")));
  return response.content_type.starts_with("text/html") &&
         (head.starts_with("<!") || head.starts_with("<html") || head.starts_with("<HTML"));
}

/// Silent for a download that is soon over. One that can be stopped runs beside other work, which
/// owns the bar, so it writes lines.
class DownloadProgress {
 public:
  DownloadProgress(const RemoteFile& file, int64_t size, bool in_background)
      : file_(file),
        size_(size),
        has_bar_(!in_background && size >= kMegabyte),
        next_line_(size < file.size ? kLineSeconds : 1) {}  // parts are many

  void update(int64_t bytes) {
    if (bar_) return bar_->update(bytes == size_ ? megabytes() : bytes / kMegabyte, label_);
    if (age_.seconds() < next_line_) return;
    console::note(fmt::format("downloading {}: {}{}", file_.name,
                              format_bytes(static_cast<double>(bytes)),
                              size_ > 0 ? " of " + format_bytes(static_cast<double>(size_)) : ""));
    next_line_ = age_.seconds() + kLineSeconds;
    if (has_bar_) bar_.emplace("MB", megabytes(), bytes / kMegabyte);
  }

 private:
  static constexpr int64_t kMegabyte = 1'000'000;
  static constexpr double kLineSeconds = 15;

  int64_t megabytes() const { return ceil_div(size_, kMegabyte); }

  const RemoteFile& file_;
  int64_t size_;
  std::string label_ = percent_encoded(fs::path(file_.name).filename().native());
  bool has_bar_;
  std::optional<Progress> bar_;
  Stopwatch age_;
  double next_line_;
};

/// Completes the file at `path`: a copy of `range`, whose size is 0 if that is not known.
class Transfer {
 public:
  Transfer(const RemoteFile& file, ByteRange range, fs::path path, const std::stop_token& stop)
      : file_(file),
        range_(range),
        path_(std::move(path)),
        output_(path_, OutputFile::Mode::kAppend),
        stop_(stop),
        progress_(file, range.size, stop.stop_possible()),
        bytes_(static_cast<int64_t>(fs::file_size(path_))),
        furthest_(bytes_) {}

  void complete(const Retries& retries) {
    retries.run(file_.name, [&] { attempt(); }, stop_, [&] { return advanced(); });
  }

 private:
  bool is_part() const { return range_.size < file_.size; }

  void attempt() {
    const bool has_size = range_.size > 0;
    if (!has_size || bytes_ > range_.size) start_again();
    if (!has_size || bytes_ < range_.size) receive_rest();
    if (bytes_ < range_.size) throw Outage("the transfer ended early");
    if ((!has_size || bytes_ == range_.size) && (is_part() || has_listed_hash())) return;
    start_again();
    const auto cause = fmt::format("what arrived does not have the listed size and {}",
                                   file_.sha256.empty() ? "hash" : "SHA-256");
    if (++corrupt_copies_ < kMostCorruptCopies) throw Outage(cause);
    throw std::runtime_error(fmt::format("{}: {}", file_.name, cause));
  }

  /// Whether the file is longer than at any earlier call.
  bool advanced() { return bytes_ > std::exchange(furthest_, std::max(furthest_, bytes_)); }

  bool has_listed_hash() const {
    if (!file_.sha256.empty()) return file_sha256(path_) == file_.sha256;
    return file_.is_large || file_.git_hash.empty() || file_git_hash(path_) == file_.git_hash;
  }

  void start_again() {
    fs::resize_file(path_, 0);
    bytes_ = 0;
  }

  void receive_rest() {
    Request request{.url = is_remote(file_.url) ? file_.url : hub_endpoint() + file_.url,
                    .place = file_.name,
                    .stop = stop_};
    if (bytes_ > 0 || is_part()) {
      const auto last = is_part() ? std::to_string(range_.first + range_.size - 1) : "";
      request.headers.push_back(fmt::format("Range: bytes={}-{}", range_.first + bytes_, last));
      const auto& validator = file_.etag.empty() ? file_.modified : file_.etag;
      if (!validator.empty()) request.headers.push_back("If-Range: " + validator);
    }
    try {
      http_ask(request, [&](const Response& response, std::string_view piece) {
        if (piece.empty()) accept(response);
        output_.write(piece);
        bytes_ += std::ssize(piece);
        progress_.update(bytes_);
        return range_.size == 0 || bytes_ <= range_.size;
      });
    } catch (const Refusal& refusal) {
      if (refusal.status == kRangeNotSatisfiable) refuse_changed();
      throw;
    }
  }

  void accept(const Response& response) {
    const bool resized = file_.size > 0 && response.size >= 0 && response.size != file_.size;
    const bool retagged =
        !file_.etag.empty() && !response.etag.empty() && response.etag != file_.etag;
    const bool redated = is_part() && file_.etag.empty() && !file_.modified.empty() &&
                         !response.modified.empty() && response.modified != file_.modified;
    if (resized || retagged || redated) refuse_changed();
    // A server without ranges sends the whole file.
    if (is_part() && response.first_byte == 0 && range_.first + bytes_ > 0) throw NoRanges();
    if (response.first_byte == range_.first + bytes_) return;
    start_again();
    if (response.first_byte != range_.first)
      throw Outage("the server sent another range than was asked for");
  }

  [[noreturn]] void refuse_changed() {
    start_again();
    throw InputError(
        {.place = file_.name,
         .cause = "the file has changed on the server since it was listed",
         .fix = "run again to read it as it is now, or name a copy that stays as it is"});
  }

  const RemoteFile& file_;
  ByteRange range_;
  fs::path path_;
  OutputFile output_;
  std::stop_token stop_;
  DownloadProgress progress_;
  int64_t bytes_;
  int64_t furthest_;
  int corrupt_copies_ = 0;
};

Lease download_range(const std::string& key, const RemoteFile& file, ByteRange range,
                     const Cache& cache, const Retries& retries, const std::stop_token& stop) {
  if (auto found = cache.find(key)) return found;
  if (lacks_credentials(file.url)) refuse_without_credentials(file.url);
  require_network(file.name);
  const auto transfer = [&](const fs::path& path) {
    Transfer(file, range, path, stop).complete(retries);
  };
  try {
    return cache.obtain(key, transfer, stop);
  } catch (const Stopped&) {
    return nullptr;
  }
}

}  // namespace

RemoteFile probe(const std::string& url, const Retries& retries) {
  // Not a HEAD, which a URL that is signed for GET refuses.
  const Request request{.url = url,
                        .place = redacted(url),
                        .headers = {fmt::format("Range: bytes=0-{}", kProbeBytes - 1)}};
  Response response;
  std::string head;
  try {
    retries.run(request.place, [&] {
      head.clear();
      response = http_ask(request, [&](const Response&, std::string_view piece) {
        head += piece.substr(0, kProbeBytes - head.size());
        return head.size() < kProbeBytes;
      });
    });
  } catch (const Refusal& refusal) {
    if (refusal.status != kRangeNotSatisfiable) throw;  // which says that the file is empty
  }
  if (is_web_page(response, head)) {
    throw InputError({
        .place = request.place,
        .cause = "the server sends a web page, not the file",
        .fix = "use the link that downloads it: /resolve/ on the hub and /raw/ on GitHub in place "
               "of /blob/, or hf://datasets/OWNER/NAME for a whole dataset",
    });
  }
  // The first bytes tell files apart whose URLs differ only in what `name` leaves out.
  return {.name = bare_url(url),
          .version = fmt::format("{} {} {}", response.size, checksum(head),
                                 response.etag.empty() ? response.modified : response.etag),
          .size = std::max<int64_t>(0, response.size),
          .url = url,
          .etag = response.etag,
          .modified = response.modified};
}

std::string cache_key(const RemoteFile& file) { return file.name + '\n' + file.version; }

void download_to(const RemoteFile& file, const fs::path& path, const Retries& retries,
                 const std::stop_token& stop) {
  Transfer(file, {0, file.size}, path, stop).complete(retries);
}

Lease download(const RemoteFile& file, const Cache& cache, const Retries& retries,
               const std::stop_token& stop) {
  return download_range(cache_key(file), file, {0, file.size}, cache, retries, stop);
}

Lease download_part(const RemoteFile& file, ByteRange part, const Cache& cache,
                    const Retries& retries, const std::stop_token& stop) {
  const auto key = fmt::format("{}\n{} bytes from {}", cache_key(file), part.size, part.first);
  return download_range(key, file, part, cache, retries, stop);
}

}  // namespace ingot::hub
