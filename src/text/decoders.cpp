#include "text/decoders.h"

#include <numeric>

#include "base/json.h"
#include "base/unicode.h"
#include "text/byte_alphabet.h"
#include "text/pre_tokenizers.h"
#include "text/regex.h"

namespace ingot::text {
namespace {

using Step = Decoder::Step;
using Tokens = Decoder::Tokens;

std::string joined(const Tokens& tokens, std::string_view separator = "") {
  return fmt::to_string(fmt::join(tokens, separator));
}

size_t total_size(const Tokens& tokens) {
  return std::transform_reduce(tokens.begin(), tokens.end(), size_t{0}, std::plus(),
                               [](const std::string& token) { return token.size(); });
}

void replace_all(const Regex& regex, std::string_view content, std::string& token) {
  if (token.empty()) return;
  std::string result;
  size_t done = 0;
  regex.for_each_match(token, [&](Regex::Match match) {
    result.append(token, done, match.begin - done).append(content);
    done = match.end;
  });
  token = std::move(result.append(token, done));
}

Step byte_level(const Node& /*node*/) {
  return [](Tokens& tokens) {
    std::string bytes;
    for (const auto& token : tokens) bytes += spelled_bytes(token).value_or(token);
    // Writing JSON turns each broken sequence into U+FFFD.
    if (valid_utf8_prefix(bytes) < bytes.size()) bytes = Json::parse(json_line(bytes));
    tokens = {std::move(bytes)};
  };
}

Step byte_fallback(const Node& /*node*/) {
  return [](Tokens& tokens) {
    Tokens result;
    std::string run;
    const auto flush = [&] {
      if (valid_utf8_prefix(run) < run.size()) {
        result.insert(result.end(), run.size(), "\uFFFD");
      } else if (!run.empty()) {
        result.push_back(run);
      }
      run.clear();
    };
    for (auto& token : tokens) {
      if (const auto byte = fallback_byte(token)) {
        run += *byte;
      } else {
        flush();
        result.push_back(std::move(token));
      }
    }
    flush();
    tokens = std::move(result);
  };
}

Step fuse(const Node& /*node*/) {
  return [](Tokens& tokens) { tokens = {joined(tokens)}; };
}

Step replace(const Node& node) {
  return [regex = Regex::read(node.at("pattern")),
          content = node.at("content").insert()](Tokens& tokens) {
    for (auto& token : tokens) replace_all(regex, content, token);
  };
}

Step strip(const Node& node) {
  return [content = node.at("content").character(), start = node.at("start").count(),
          stop = node.at("stop").count()](Tokens& tokens) {
    for (auto& token : tokens) {
      std::string_view kept = token;
      for (size_t done = 0; done < start && kept.starts_with(content); ++done) {
        kept.remove_prefix(content.size());
      }
      for (size_t done = 0; done < stop && kept.ends_with(content); ++done) {
        kept.remove_suffix(content.size());
      }
      token = std::string(kept);
    }
  };
}

Step metaspace(const Node& node) {
  const Metaspace settings(node);
  return [mark = Regex::literal(settings.mark, node.place()),
          prepended = settings.prepend != Metaspace::Prepend::kNever](Tokens& tokens) {
    for (auto& token : tokens) {
      replace_all(mark, prepended && &token == &tokens.front() ? "" : " ", token);
    }
  };
}

Step end_of_word(const Node& node) {
  return [suffix = Regex::literal(node.at("suffix").insert(), node.place())](Tokens& tokens) {
    for (auto& token : tokens) replace_all(suffix, &token == &tokens.back() ? "" : " ", token);
  };
}

Step word_piece(const Node& node) {
  static constexpr std::pair<std::string_view, std::string_view> kCleanups[] = {
      {" .", "."},   {" ?", "?"},     {" !", "!"},    {" ,", ","},
      {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},  {" do not", " don't"},
      {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
  std::vector<std::pair<Regex, std::string_view>> cleanups;
  if (node.flag("cleanup", true)) {
    for (const auto& [from, to] : kCleanups)
      cleanups.emplace_back(Regex::literal(from, node.place()), to);
  }
  return [prefix = node.at("prefix").insert(), cleanups](Tokens& tokens) {
    for (auto& token : tokens) {
      if (&token != &tokens.front()) {
        token = token.starts_with(prefix) ? token.substr(prefix.size()) : " " + token;
      }
      for (const auto& [from, to] : cleanups) replace_all(from, to, token);
    }
  };
}

constexpr std::pair<std::string_view, Step (*)(const Node&)> kDecoders[] = {
    {"BPEDecoder", end_of_word},
    {"ByteFallback", byte_fallback},
    {"ByteLevel", byte_level},
    {"Fuse", fuse},
    {"Metaspace", metaspace},
    {"Replace", replace},
    {"Strip", strip},
    {"WordPiece", word_piece},
};

}  // namespace

Decoder::Decoder(const std::optional<Node>& node) {
  if (node) {
    place_ = node->place();
    for (const auto& item : node->steps("decoders")) {
      steps_.push_back(item.at("type").choose(kDecoders)(item));
      has_byte_fallback_ |= item.at("type").text() == "ByteFallback";
    }
  } else {
    steps_.emplace_back([](Tokens& tokens) { tokens = {joined(tokens, " ")}; });
  }
  before_middle_ = decode({"a"}).size();
  after_middle_ = std::max(decode({"a", "a"}).size(), before_middle_) - before_middle_;
}

std::string Decoder::decode(Tokens tokens) const {
  const size_t size = total_size(tokens);
  for (const auto& step : steps_) {
    step(tokens);
    check_growth(size, total_size(tokens), place_);
  }
  return joined(tokens);
}

std::string Decoder::in_middle(std::string_view spelling) const {
  if (const auto byte = fallback_byte(spelling); byte && has_byte_fallback_) return {*byte};
  const std::string text = decode({"a", std::string(spelling), "a"});
  if (text.size() < before_middle_ + after_middle_) return "";
  return text.substr(before_middle_, text.size() - before_middle_ - after_middle_);
}

}  // namespace ingot::text
