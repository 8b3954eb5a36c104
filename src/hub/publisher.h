#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "base/json.h"
#include "hub/http.h"

namespace ingot::hub {

/// Writes to a private model repository: large files by Git LFS, and the rest within the commit.
/// Every method throws what `http_ask` and `Retries::run` do.
class Publisher {
 public:
  /// An outage may last `retry_seconds`. `advanced` is called whenever the work gets further.
  Publisher(std::string id, double retry_seconds, std::stop_token stop,
            std::function<void()> advanced);

  /// Creates the repository unless it is there. One that is public is an InputError.
  void prepare() const;
  /// Nothing if there is no such revision or file.
  std::optional<std::string> read(const std::string& revision, const std::string& path) const;
  /// Commits all the files below `folder` to main, where other files stay, and puts `tag` there.
  void push(const fs::path& folder, const std::string& tag) const;

 private:
  struct Answer {
    std::string body;
    std::string etag;
  };

  Answer ask(Request request) const;
  Json post(const std::string& url, const Json& body, const char* type = "application/json") const;
  std::string put(const std::string& url, const MappedFile& file, std::string_view part) const;
  std::string api(std::string_view rest) const;
  /// Returns the file's SHA-256.
  std::string store_large(const fs::path& path) const;
  void store_parts(const Json& upload, const MappedFile& file, const std::string& hash) const;
  /// Returns the commit.
  std::string commit(const fs::path& folder, const std::string& summary) const;
  void set_tag(const std::string& tag, const std::string& commit) const;

  std::string id_;
  double retry_seconds_;
  std::stop_token stop_;
  std::function<void()> advanced_;
};

}  // namespace ingot::hub
