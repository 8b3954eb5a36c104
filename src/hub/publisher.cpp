#include "hub/publisher.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "base/units.h"
#include "hub/address.h"
#include "hub/environment.h"
#include "hub/retry.h"
#include "hub/sha256.h"

namespace ingot::hub {
namespace {

constexpr const char* kLfsType = "application/vnd.git-lfs+json";
constexpr size_t kSampleBytes = 512;
constexpr size_t kFilesPerQuestion = 256;
constexpr size_t kLargestAnswer = 64 << 20;
constexpr int64_t kResidentBytes = 8 << 20;
constexpr int kNotFound = 404;
constexpr int kConflict = 409;

std::string base64(std::string_view bytes) {
  std::string text(4 * ((bytes.size() + 2) / 3) + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()),
                              static_cast<int>(bytes.size())));
  return text;
}

/// False if the server refuses it with this status.
bool done_unless(int status, const std::function<void()>& request) {
  try {
    request();
    return true;
  } catch (const Refusal& refusal) {
    if (refusal.status != status) throw;
    return false;
  }
}

}  // namespace

Publisher::Publisher(std::string id, double retry_seconds, std::stop_token stop,
                     std::function<void()> advanced)
    : id_(std::move(id)),
      retry_seconds_(retry_seconds),
      stop_(std::move(stop)),
      advanced_(std::move(advanced)) {}

std::string Publisher::api(std::string_view rest) const {
  return fmt::format("{}/api/models/{}/{}", hub_endpoint(), id_, rest);
}

Publisher::Answer Publisher::ask(Request request) const {
  if (is_offline()) {
    throw InputError(
        {.place = id_, .cause = "HF_HUB_OFFLINE forbids the network", .fix = "unset it"});
  }
  request.place = id_;
  request.stop = stop_;
  int64_t furthest = 0;
  bool got_further = false;
  request.sent = [&, told = request.sent](int64_t bytes) {
    if (told) told(bytes);
    if (bytes <= furthest) return;
    furthest = bytes;
    got_further = true;
    advanced_();
  };
  Answer answer;
  const auto attempt = [&] {
    answer = {};
    answer.etag = http_ask(request, [&](const Response&, std::string_view piece) {
                    answer.body += piece;
                    return answer.body.size() < kLargestAnswer;
                  }).etag;
  };
  Retries(retry_seconds_, retry_seconds_).run(id_, attempt, stop_, [&] {
    return std::exchange(got_further, false);
  });
  advanced_();
  return answer;
}

Json Publisher::post(const std::string& url, const Json& body, const char* type) const {
  const auto text = body.dump();
  const auto answer =
      ask({.url = url,
           .headers = {fmt::format("Content-Type: {}", type), fmt::format("Accept: {}", type)},
           .method = "POST",
           .body = text});
  return Json::parse(answer.body, nullptr, /*allow_exceptions=*/false);
}

std::string Publisher::put(const std::string& url, const MappedFile& file,
                           std::string_view part) const {
  int64_t released = 0;
  const auto release = [&](int64_t sent) {
    released = std::min(released, sent);
    if (sent - released < kResidentBytes) return;
    file.release(part.substr(released, sent - released));
    released = sent;
  };
  // The URL is signed for a request without a type.
  const auto answer = ask(
      {.url = url, .headers = {"Content-Type:"}, .method = "PUT", .body = part, .sent = release});
  file.release(part);
  return answer.etag;
}

void Publisher::prepare() const {
  std::string info;
  const auto look = [&] { info = ask({.url = api("revision/main")}).body; };
  // A token may be good for writing to a repository, and not for creating one.
  if (!done_unless(kNotFound, look)) {
    const size_t slash = id_.find('/');
    const Json wanted{
        {"organization", id_.substr(0, slash)}, {"name", id_.substr(slash + 1)}, {"private", true}};
    done_unless(kConflict, [&] { post(hub_endpoint() + "/api/repos/create", wanted); });
    look();
  }
  if (Json::parse(info).value("private", true)) return;
  throw InputError({.place = id_,
                    .cause = "the repository is public",
                    .fix = "make it private, or name a new one"});
}

std::optional<std::string> Publisher::read(const std::string& revision,
                                           const std::string& path) const {
  std::optional<std::string> content;
  const auto url = fmt::format("{}/{}/resolve/{}/{}", hub_endpoint(), id_,
                               percent_encoded(revision), percent_encoded(path, "/"));
  done_unless(kNotFound, [&] { content = ask({.url = url}).body; });
  return content;
}

void Publisher::store_parts(const Json& upload, const MappedFile& file,
                            const std::string& hash) const {
  const Json& header = upload.at("header");
  const Json& size = header.at("chunk_size");
  const int64_t part_bytes =
      size.is_string() ? std::stoll(size.get<std::string>()) : size.get<int64_t>();
  std::map<int64_t, std::string> urls;
  for (const auto& [name, url] : header.items()) {
    if (name.find_first_not_of("0123456789") == name.npos) urls[std::stoll(name)] = url;
  }
  if (part_bytes <= 0 || std::ssize(urls) != ceil_div(std::ssize(file.bytes()), part_bytes)) {
    throw InputError({.place = id_,
                      .cause = "the server's parts do not add up to the file",
                      .fix = "check HF_ENDPOINT"});
  }
  Json parts = Json::array();
  for (const auto& [number, url] : urls) {
    const auto etag = put(url, file, file.bytes().substr(parts.size() * part_bytes, part_bytes));
    parts.push_back({{"partNumber", parts.size() + 1}, {"etag", etag}});
  }
  post(upload.at("href"), {{"oid", hash}, {"parts", parts}}, kLfsType);
}

std::string Publisher::store_large(const fs::path& path) const {
  auto hash = file_sha256(path, [&] {
    if (stop_.stop_requested()) throw Stopped();
    advanced_();
  });
  const MappedFile file(path);
  const Json object{{"oid", hash}, {"size", file.bytes().size()}};
  // A file at a time, since the URLs of an answer expire.
  const Json answer = post(fmt::format("{}/{}.git/info/lfs/objects/batch", hub_endpoint(), id_),
                           {{"operation", "upload"},
                            {"transfers", Json::array({"basic", "multipart"})},
                            {"objects", Json::array({object})},
                            {"hash_algo", "sha256"},
                            {"ref", {{"name", "main"}}}},
                           kLfsType)
                          .at("objects")
                          .at(0);
  if (answer.contains("error")) {
    throw InputError({.place = id_,
                      .cause = fmt::format("the server refuses {}: {}", path.filename().string(),
                                           answer["error"].value("message", "")),
                      .fix = "check the account's limits on storage"});
  }
  const Json actions = answer.value("actions", Json());
  if (!actions.contains("upload")) return hash;  // the server has it already
  const Json& upload = actions["upload"];
  if (upload.value("header", Json()).contains("chunk_size")) {
    store_parts(upload, file, hash);
  } else {
    put(upload.at("href"), file, file.bytes());
  }
  if (actions.contains("verify")) post(actions["verify"].at("href"), object);
  return hash;
}

std::string Publisher::commit(const fs::path& folder, const std::string& summary) const {
  std::vector<std::string> paths;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) paths.push_back(entry.path().lexically_relative(folder));
  }
  std::ranges::sort(paths);

  // The server says which files are large.
  std::map<std::string, bool> is_large;
  for (size_t first = 0; first < paths.size(); first += kFilesPerQuestion) {
    Json files = Json::array();
    for (size_t index = first; index < std::min(paths.size(), first + kFilesPerQuestion); ++index) {
      const MappedFile file(folder / paths[index]);
      files.push_back({{"path", paths[index]},
                       {"sample", base64(file.bytes().substr(0, kSampleBytes))},
                       {"size", file.bytes().size()}});
    }
    const Json answer = post(api("preupload/main"), {{"files", files}});
    for (const auto& file : answer.at("files"))
      is_large[file.at("path")] = file.at("uploadMode") == "lfs";
  }

  auto lines =
      json_line({{"key", "header"}, {"value", {{"summary", summary}, {"description", ""}}}});
  for (const auto& path : paths) {
    const auto file = folder / path;
    if (is_large[path] && !fs::is_empty(file)) {
      const Json value{{"path", path},
                       {"algo", "sha256"},
                       {"oid", store_large(file)},
                       {"size", fs::file_size(file)}};
      lines += json_line({{"key", "lfsFile"}, {"value", value}});
    } else {
      const Json value{
          {"path", path}, {"encoding", "base64"}, {"content", base64(read_file(file))}};
      lines += json_line({{"key", "file"}, {"value", value}});
    }
  }
  const auto answer = ask({.url = api("commit/main"),
                           .headers = {"Content-Type: application/x-ndjson"},
                           .method = "POST",
                           .body = lines});
  return Json::parse(answer.body).at("commitOid");
}

void Publisher::set_tag(const std::string& tag, const std::string& commit) const {
  const auto create = [&] { post(api("tag/" + percent_encoded(commit)), {{"tag", tag}}); };
  if (done_unless(kConflict, create)) return;
  ask({.url = api("tag/" + percent_encoded(tag)), .method = "DELETE"});
  create();
}

void Publisher::push(const fs::path& folder, const std::string& tag) const {
  try {
    set_tag(tag, commit(folder, tag));
  } catch (const Json::exception&) {
    throw InputError({.place = id_,
                      .cause = "the answer of the server is not that of a Hugging Face hub",
                      .fix = "check HF_ENDPOINT"});
  }
}

}  // namespace ingot::hub
