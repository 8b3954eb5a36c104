#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

// One request, without retries. No message holds a URL other than `Request::place`.
namespace ingot::hub {

struct Request {
  std::string url;
  std::string place;  // stands for the URL in messages
  std::vector<std::string> headers;
  std::stop_token stop;
  std::string method = "GET";
  std::string_view body;  // of a POST or a PUT
  /// Told how much of the body has left, whenever that grows.
  std::function<void(int64_t)> sent;
};

struct Response {
  static constexpr int64_t kUnknown = -1;

  int64_t first_byte = 0;   // where in the file the body starts
  int64_t size = kUnknown;  // of the whole file
  std::string etag;         // only a strong one
  std::string modified;
  std::string content_type;
  std::string next_page;  // a full URL
};

/// A failure that may pass: a lost connection, a stall, a server's error or a rate limit.
struct Outage : std::runtime_error {
  using runtime_error::runtime_error;

  bool unreachable = false;  // no connection was made
  double retry_after = 0;    // the seconds that the server asked for
};

/// An answer of 4xx that asking again would not change.
struct Refusal : InputError {
  Refusal(Problem problem, int64_t code) : InputError(std::move(problem)), status(code) {}

  int64_t status;
  std::string reason;  // the hub's word for it, such as GatedRepo or RevisionNotFound
};

/// The request was asked to stop.
struct Stopped : std::exception {};

/// Gets each piece of the body, first an empty one, and says whether to go on.
using Receiver = std::function<bool(const Response&, std::string_view piece)>;

/// Follows redirects to http(s) URLs. The hub's token goes only to the hub's own scheme, host and
/// port, and stays behind once a redirect leaves them. Throws the exceptions above, an InputError
/// for what no retry can mend, or what `receive` throws.
Response http_ask(const Request& request, const Receiver& receive);

}  // namespace ingot::hub
