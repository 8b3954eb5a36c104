#include "report/line_follower.h"

#include <cerrno>
#include <system_error>

#include "base/json.h"

namespace ingot::report {

std::optional<std::string_view> LineFollower::next() {
  if (!stream_.is_open()) {
    if (!fs::exists(path_)) return std::nullopt;
    stream_.open(path_, std::ios::binary);
  }
  stream_.clear();
  const bool got_bytes = !std::getline(stream_, line_).fail();
  if (!stream_.is_open() || stream_.bad()) {
    throw std::system_error(errno, std::generic_category(), "cannot read " + path_.string());
  }
  if (!got_bytes) return std::nullopt;
  line_.insert(0, std::exchange(unfinished_, {}));
  if (!stream_.eof() || Json::accept(line_)) return line_;
  unfinished_ = line_;
  return std::nullopt;
}

}  // namespace ingot::report
