#include "text/jinja/lexer.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/unicode.h"
#include "text/jinja/limits.h"
#include "text/jinja/strings.h"

namespace ingot::text::jinja {
namespace {

using enum Token::Kind;
constexpr size_t kNone = std::string_view::npos;

bool is_decimal(char c) { return c >= '0' && c <= '9'; }

bool is_name_part(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_decimal(c);
}

/// The size of a tag that holds only `word`, if `text` starts with one; else 0.
size_t bare_tag(std::string_view text, std::string_view word) {
  auto rest = text;
  const auto take = [&](std::string_view part) {
    const bool found = rest.starts_with(part);
    if (found) rest.remove_prefix(part.size());
    return found;
  };
  if (!take("{%-") && !take("{%+") && !take("{%")) return 0;
  rest = lstrip(rest);
  if (!take(word)) return 0;
  rest = lstrip(rest);
  return take("-%}") || take("+%}") || take("%}") ? text.size() - rest.size() : 0;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source), rest_(source) {}

  std::vector<Token> run() && {
    while (!rest_.empty()) {
      size_t tag = rest_.find('{');
      while (tag != kNone && at(tag + 1) != '{' && at(tag + 1) != '%' && at(tag + 1) != '#') {
        tag = rest_.find('{', tag + 1);
      }
      text(std::min(tag, rest_.size()));
      if (rest_.starts_with("{#")) {
        comment();
      } else if (const size_t size = bare_tag(rest_, "raw")) {
        raw(size);
      } else if (!rest_.empty()) {
        code();
      }
    }
    add(kEnd, "");
    return std::move(tokens_);
  }

 private:
  char at(size_t offset) const { return offset < rest_.size() ? rest_[offset] : '\0'; }
  void add(Token::Kind kind, std::string text) {
    tokens_.push_back({kind, std::move(text), line_});
  }

  std::string_view take(size_t size) {
    const auto taken = rest_.substr(0, size);
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_space() { take(rest_.size() - lstrip(rest_).size()); }

  /// The text up to a tag or the end.
  void text(size_t size) {
    auto kept = rest_.substr(0, size);
    if (at(size + 2) == '-') {
      kept = rstrip(kept);
    } else if (size < rest_.size() && at(size + 1) != '{' && at(size + 2) != '+') {
      const size_t line_start = kept.rfind('\n') + 1;
      const size_t offset = source_.size() - rest_.size();
      const bool starts_line = line_start > 0 || offset == 0 || source_[offset - 1] == '\n';
      if (starts_line && lstrip(kept.substr(line_start)).empty()) kept = kept.substr(0, line_start);
    }
    if (!kept.empty()) add(kText, std::string(kept));
    take(size);
  }

  /// Drops what the end of a tag swallows. `sign` is the character before that end.
  void trim_after(char sign, bool is_block) {
    if (sign == '-') skip_space();
    if (is_block && sign != '+' && at(0) == '\n') take(1);
  }

  void comment() {
    const size_t start = at(2) == '-' || at(2) == '+' ? 3 : 2;
    const size_t end = rest_.find("#}", start);
    if (end == kNone) throw Error("a comment is never closed", line_);
    const char sign = end > start ? at(end - 1) : ' ';
    take(end + 2);
    trim_after(sign, /*is_block=*/true);
  }

  void raw(size_t opening) {
    trim_after(take(opening)[opening - 3], /*is_block=*/false);
    size_t end = rest_.find("{%");
    while (end != kNone && bare_tag(rest_.substr(end), "endraw") == 0) {
      end = rest_.find("{%", end + 1);
    }
    if (end == kNone) throw Error("'raw' is never closed", line_);
    text(end);
    const size_t closing = bare_tag(rest_, "endraw");
    trim_after(take(closing)[closing - 3], /*is_block=*/true);
  }

  void code() {
    const bool is_block = at(1) == '%';
    const std::string_view end = is_block ? "%}" : "}}";
    const int first_line = line_;
    add(kSymbol, std::string(take(2)));
    if (at(0) == '-' || at(0) == '+') take(1);
    open_braces_ = 0;
    for (skip_space(); !rest_.empty(); skip_space()) {
      const char sign = at(0);
      const size_t signs = sign == '-' || (sign == '+' && is_block) ? 1 : 0;
      if (open_braces_ == 0 && rest_.substr(signs).starts_with(end)) {
        add(kSymbol, std::string(end));
        take(signs + end.size());
        return trim_after(sign, is_block);
      }
      word();
    }
    throw Error("a tag is never closed with " + std::string(end), first_line);
  }

  void word() {
    if (is_decimal(at(0))) return number();
    if (at(0) == '"' || at(0) == '\'') return string();
    if (is_name_part(at(0))) {
      const size_t size = std::ranges::find_if_not(rest_, is_name_part) - rest_.begin();
      return add(kName, std::string(take(size)));
    }
    for (const auto* pair : {"==", "!=", "<=", ">=", "//", "**"}) {
      if (rest_.starts_with(pair)) return add(kSymbol, std::string(take(2)));
    }
    if (at(0) == '{') ++open_braces_;
    if (at(0) == '}' && open_braces_ > 0) --open_braces_;
    add(kSymbol, std::string(take(first_character(rest_).size())));
  }

  void number() {
    const auto digits_end = [&](size_t end) {
      while (is_decimal(at(end)) || (at(end) == '_' && is_decimal(at(end + 1)))) ++end;
      return end;
    };
    const size_t whole = digits_end(0);
    size_t end = whole;
    if (tokens_.back().kind != kSymbol || tokens_.back().text != ".") {  // as in pairs.0.1
      if (at(end) == '.' && is_decimal(at(end + 1))) end = digits_end(end + 1);
      const size_t exponent = end + (at(end + 1) == '-' || at(end + 1) == '+' ? 2 : 1);
      if ((at(end) == 'e' || at(end) == 'E') && is_decimal(at(exponent)))
        end = digits_end(exponent);
    }
    add(end == whole ? kInteger : kFloat, replace(take(end), "_", "", -1));
  }

  void string() {
    const int first_line = line_;
    const char mark = take(1)[0];
    std::string text;
    while (at(0) != mark) {
      if (rest_.empty()) throw Error("a string is never closed", first_line);
      const char c = take(1)[0];
      if (c == '\\') {
        escape(text);
      } else {
        text += c;
      }
    }
    take(1);
    add(kString, std::move(text));
  }

  /// What follows a backslash.
  void escape(std::string& text) {
    if (const size_t named = std::string_view("nrtabfv\\'\"").find(at(0)); named != kNone) {
      text += "\n\r\t\a\b\f\v\\'\""[named];
      take(1);
    } else if (at(0) == '\n') {
      take(1);
    } else if (const size_t form = std::string_view("xuU").find(at(0)); form != kNone) {
      take(1);
      character_code(size_t{2} << form, 16, text);
    } else if (at(0) >= '0' && at(0) <= '7') {
      const auto digits = rest_.substr(0, 3);
      character_code(std::min(digits.size(), digits.find_first_not_of("01234567")), 8, text);
    } else if (at(0) == 'N') {
      throw Error("the escape \\N is not supported", line_);
    } else {
      text += '\\';
    }
  }

  void character_code(size_t size, int base, std::string& text) {
    const auto digits = take(size);
    uint32_t code = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, base).ptr;
    if (std::cmp_not_equal(end - digits.data(), size) || code > 0x10ffff || code >> 11 == 0x1b) {
      throw Error("an escape in a string does not name a character", line_);
    }
    append_utf8(code, text);
  }

  std::string_view source_;
  std::string_view rest_;
  int line_ = 1;
  int open_braces_ = 0;  // within which "}}" does not end the tag
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> lex(std::string_view source) {
  if (source.size() > kMaxSourceBytes) {
    throw Error("it is larger than the limit of " + std::to_string(kMaxSourceBytes) + " bytes");
  }
  if (valid_utf8_prefix(source) < source.size()) throw Error("it is not UTF-8");
  std::string plain = replace(replace(source, "\r\n", "\n", -1), "\r", "\n", -1);
  if (plain.ends_with('\n')) plain.pop_back();
  return Lexer(plain).run();
}

}  // namespace ingot::text::jinja
