#include "hub/http.h"

#ifdef INGOT_CURL

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "base/stopwatch.h"
#include "hub/address.h"
#include "hub/environment.h"

namespace ingot::hub {
namespace {

constexpr int kMostRedirects = 10;
constexpr long kSecondsToConnect = 10;

/// A URL as libcurl reads it, so that what is checked is what is requested.
class Url {
 public:
  /// `reference` may be relative to `base`.
  explicit Url(const std::string& reference, const std::string& base = "") {
    // People paste URLs with spaces and accents.
    const auto encoded = percent_encoded(reference, "%!#$&'()*+,/:;=?@[]");
    valid_ = (base.empty() || set(base)) && set(encoded) &&
             (part(CURLUPART_SCHEME) == "https" || part(CURLUPART_SCHEME) == "http");
  }

  /// "" unless it is a valid http(s) URL.
  std::string text() const { return valid_ ? part(CURLUPART_URL) : ""; }

  bool is_at_hub() const {
    const Url hub(hub_endpoint());
    const auto same = [&](CURLUPart which) {
      return curl_strequal(part(which, CURLU_DEFAULT_PORT).c_str(),
                           hub.part(which, CURLU_DEFAULT_PORT).c_str()) != 0;
    };
    return valid_ && same(CURLUPART_SCHEME) && same(CURLUPART_HOST) && same(CURLUPART_PORT);
  }

 private:
  bool set(const std::string& text) {
    return curl_url_set(url_.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  }

  std::string part(CURLUPart which, unsigned flags = 0) const {
    char* text = nullptr;
    if (curl_url_get(url_.get(), which, &text, flags) != CURLUE_OK) return "";
    return std::unique_ptr<char, decltype(&curl_free)>(text, curl_free).get();
  }

  std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url_{curl_url(), curl_url_cleanup};
  bool valid_;
};

/// The number after the first `mark` in a header.
int64_t number_after(char mark, const std::string& header, int64_t otherwise) {
  const size_t at = header.find(mark);
  if (at == header.npos || header[at + 1] < '0' || header[at + 1] > '9') return otherwise;
  return std::strtoll(&header[at + 1], nullptr, 10);
}

/// One request and its answer.
class Exchange {
 public:
  Exchange(const Request& request, std::string url, const std::string& token,
           const Receiver& receive)
      : request_(request), url_(std::move(url)), receive_(receive) {
    for (const auto& line : request.headers) add_header(line);
    if (!token.empty()) add_header("Authorization: Bearer " + token);
    if (request.method != "GET") set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (request.method == "POST" || request.method == "PUT") {
      add_header("Expect:");
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
    }
    set(CURLOPT_URL, url_.c_str());
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_USERAGENT, "ingot");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, kSecondsToConnect);
    set(CURLOPT_WRITEFUNCTION, on_piece);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFOFUNCTION, on_tick);
    set(CURLOPT_XFERINFODATA, this);
    // libcurl reads the proxy variables itself, but not these. A later one wins.
    for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
      if (const auto file = variable(name); !file.empty()) set(CURLOPT_CAINFO, file.c_str());
    }
    if (const auto folder = variable("SSL_CERT_DIR"); !folder.empty()) {
      set(CURLOPT_CAPATH, folder.c_str());
    }
  }

  /// Returns nothing if the status is not one of success.
  std::optional<Response> run() {
    const CURLcode code = curl_easy_perform(curl_.get());
    if (thrown_) std::rethrow_exception(thrown_);
    if (request_.stop.stop_requested()) throw Stopped();
    if (code != CURLE_OK && !hung_up_) throw_failure(code);
    if (!hung_up_) deliver("");
    return response_;
  }

  int64_t status() const { return info<long>(CURLINFO_RESPONSE_CODE); }
  int64_t retry_after() const { return info<curl_off_t>(CURLINFO_RETRY_AFTER); }

  /// All the values of a header, joined by commas.
  std::string header(const char* name) const {
    std::string values;
    curl_header* found = nullptr;
    for (size_t index = 0;
         curl_easy_header(curl_.get(), name, index, CURLH_HEADER, -1, &found) == CURLHE_OK;
         ++index) {
      values += fmt::format("{}{}", index == 0 ? "" : ",", found->value);
    }
    return values;
  }

 private:
  static CURL* new_handle() {
    [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
    return curl_easy_init();
  }

  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  template <class Number>
  Number info(CURLINFO which) const {
    Number number = 0;
    curl_easy_getinfo(curl_.get(), which, &number);
    return number;
  }

  void add_header(const std::string& line) {
    headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
  }

  static size_t on_piece(char* bytes, size_t /*one*/, size_t count, void* exchange) {
    auto& self = *static_cast<Exchange*>(exchange);
    try {
      self.hung_up_ = !self.deliver({bytes, count});
    } catch (...) {
      self.thrown_ = std::current_exception();
    }
    self.silence_.restart();
    return self.hung_up_ || self.thrown_ ? CURL_WRITEFUNC_ERROR : count;
  }

  static int on_tick(void* exchange, curl_off_t, curl_off_t, curl_off_t, curl_off_t sent) {
    auto& self = *static_cast<Exchange*>(exchange);
    if (sent > std::exchange(self.sent_, sent)) {
      self.silence_.restart();
      if (self.request_.sent) self.request_.sent(sent);
    }
    return self.request_.stop.stop_requested() || self.silence_.seconds() > self.stall_seconds_;
  }

  bool deliver(std::string_view piece) {
    const bool succeeded =
        request_.method == "GET" ? status() == 200 || status() == 206 : status() / 100 == 2;
    if (!succeeded) return false;
    if (!response_) {
      response_ = read_head();
      if (!receive_(*response_, "")) return false;
    }
    return piece.empty() || receive_(*response_, piece);
  }

  Response read_head() const {
    Response response{
        .size = info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T),
        .etag = header("ETag").starts_with("W/") ? "" : header("ETag"),
        .modified = header("Last-Modified"),
        .content_type = header("Content-Type"),
        .next_page = next_page(),
    };
    if (status() == 206) {
      const auto range = header("Content-Range");  // bytes FIRST-LAST/SIZE
      response.first_byte = number_after(' ', range, 0);
      response.size = number_after('/', range, Response::kUnknown);
    }
    return response;
  }

  /// From links such as <URL>; rel="next", <URL>; rel="last".
  std::string next_page() const {
    const auto links = header("Link");
    const size_t relation = std::min(links.find("rel=\"next\""), links.find("rel=next"));
    const size_t open = links.rfind('<', relation);
    if (relation == links.npos || open == links.npos) return "";
    const Url next(links.substr(open + 1, links.find('>', open) - open - 1), url_);
    if (!next.text().empty()) return next.text();
    throw InputError({.place = request_.place,
                      .cause = "the server's link to the next page is no http(s) URL",
                      .fix = "check HF_ENDPOINT"});
  }

  /// libcurl's longer messages are not used, since they may quote a proxy's password.
  [[noreturn]] void throw_failure(CURLcode code) const {
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
      throw InputError({
          .place = request_.place,
          .cause = "the server's certificate cannot be verified",
          .fix = "check the address, or set SSL_CERT_FILE to the certificates that you trust",
      });
    }
    Outage outage(code == CURLE_ABORTED_BY_CALLBACK
                      ? fmt::format("nothing arrived for {} s", stall_seconds_)
                      : curl_easy_strerror(code));
    outage.unreachable = info<long>(CURLINFO_REQUEST_SIZE) == 0 || code == CURLE_PROXY ||
                         info<long>(CURLINFO_HTTP_CONNECTCODE) >= 300;
    throw Outage(std::move(outage));
  }

  const Request& request_;
  std::string url_;
  const Receiver& receive_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr,
                                                                       curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{new_handle(), curl_easy_cleanup};
  double stall_seconds_ = stall_seconds();
  Stopwatch silence_;
  curl_off_t sent_ = 0;
  std::optional<Response> response_;
  bool hung_up_ = false;
  std::exception_ptr thrown_;
};

const char* fix_for(int64_t status, bool at_hub, bool with_token) {
  if (status != 401 && status != 403) return "check the address, and any name and revision in it";
  if (!at_hub) return "check the address and its credentials; a signed URL may have expired";
  // The hub answers 401 for a name that does not exist, so as not to reveal private ones.
  return with_token ? "check the name, that HF_TOKEN is valid, and that its account has access"
                    : "check the name; for a private or gated repository, set HF_TOKEN";
}

}  // namespace

Response http_ask(const Request& request, const Receiver& receive) {
  const auto refuse = [&](const char* cause, const char* fix) {
    return InputError({.place = request.place, .cause = cause, .fix = fix});
  };
  Url url(request.url);
  if (url.text().empty()) {
    throw refuse("this does not give a valid http(s) URL",
                 "check it, and HF_ENDPOINT if set; percent-encode any / ? # or @ in a password");
  }
  bool at_hub = true;
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    at_hub = at_hub && url.is_at_hub();
    const auto token = at_hub ? hub_token() : "";
    Exchange exchange(request, url.text(), token, receive);
    if (auto response = exchange.run()) return *std::move(response);

    const int64_t status = exchange.status();
    const auto cause = fmt::format("the server answered HTTP {}", status);
    if (status >= 500 || status == 408 || status == 429) {
      Outage outage(cause);
      outage.retry_after = static_cast<double>(exchange.retry_after());
      throw Outage(std::move(outage));
    }
    const auto location = exchange.header("Location");
    // Only these two ask for the same request again.
    const bool moved = request.method == "GET" ? status / 100 == 3 : status == 307 || status == 308;
    if (!moved || location.empty()) {
      const auto remark =
          at_hub && request.method != "GET" ? exchange.header("X-Error-Message") : "";
      Refusal refusal({.place = request.place,
                       .cause = remark.empty() ? cause : fmt::format("{}: {:.300}", cause, remark),
                       .fix = fix_for(status, at_hub, !token.empty())},
                      status);
      refusal.reason = exchange.header("X-Error-Code");
      throw Refusal(std::move(refusal));
    }
    url = Url(location, url.text());
    if (url.text().empty()) {
      throw refuse("the server redirects to something that is no http(s) URL", "check the address");
    }
  }
  throw refuse("the server redirects without end", "check the address; it may need a login");
}

}  // namespace ingot::hub

#else

ingot::hub::Response ingot::hub::http_ask(const Request& request, const Receiver& /*receive*/) {
  throw InputError({.place = request.place,
                    .cause = "this build of ingot cannot download",
                    .fix = "build it with INGOT_CURL=ON, or name a local copy"});
}

#endif
