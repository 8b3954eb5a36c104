#include "text/regex.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <cstring>
#include <new>
#include <vector>

#include "base/error.h"
#include "text/node.h"
#include "text/regex_atoms.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

namespace ingot::text {
namespace {

template <auto Free, class T>
auto owned(T* pointer) {
  if (pointer == nullptr) throw std::bad_alloc();
  return std::shared_ptr<T>(pointer, Free);
}

/// What a thread needs to run any pattern.
struct Matcher {
  static constexpr size_t kFirstStack = 32 << 10;
  static constexpr size_t kLargestStack = 256 << 20;

  Matcher() { pcre2_jit_stack_assign(context.get(), nullptr, stack.get()); }

  std::shared_ptr<pcre2_match_data> data =
      owned<pcre2_match_data_free>(pcre2_match_data_create(1, nullptr));
  std::shared_ptr<pcre2_match_context> context =
      owned<pcre2_match_context_free>(pcre2_match_context_create(nullptr));
  // Null where there is no JIT.
  std::shared_ptr<pcre2_jit_stack> stack{
      pcre2_jit_stack_create(kFirstStack, kLargestStack, nullptr), pcre2_jit_stack_free};
};

[[noreturn]] void refuse(const std::string& place, std::string_view why) {
  throw InputError({
      .place = place,
      .cause = fmt::format("the regular expression cannot be used: {}", why),
      .fix = "correct or simplify the pattern",
  });
}

std::string error_text(int code) {
  std::array<char, 256> message{};
  pcre2_get_error_message(code, reinterpret_cast<PCRE2_UCHAR*>(message.data()), message.size());
  return message.data();
}

/// The escapes whose meaning differs between the dialects; "" for the others.
std::string translate_escape(char letter, bool in_class) {
  const auto set = [&](std::string_view members) {
    return in_class ? std::string(members) : fmt::format("[{}]", members);
  };
  constexpr std::string_view kWord = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
  if (letter == 's') return R"(\p{White_Space})";  // PCRE2's own has U+180E as well
  if (letter == 'S') return R"(\P{White_Space})";
  if (letter == 'h') return set("0-9A-Fa-f");
  if (letter == 'v') return R"(\x0B)";
  constexpr std::string_view kLatin1Numbers = "²³¹¼½¾";  // in \w, but not in [\w]
  if (letter == 'w') return in_class ? set(kWord) : fmt::format("[{}{}]", kWord, kLatin1Numbers);
  if (letter == 'W' && !in_class) return fmt::format("[^{}{}]", kWord, kLatin1Numbers);
  return "";
}

/// Oniguruma's dialect in PCRE2's.
std::string translate(std::string_view pattern, const std::string& place) {
  std::string result;
  int open_classes = 0;
  for (auto rest = pattern; !rest.empty();) {
    size_t length = 1;
    std::optional<std::string> replacement;
    if (rest.starts_with("\\u") && rest.size() >= 6) {
      length = 6;
      replacement = fmt::format("\\x{{{}}}", rest.substr(2, 4));
    } else if (rest.front() == '\\' && rest.size() > 1) {
      const bool braced = rest.size() > 2 && rest[2] == '{' && std::strchr("pPx", rest[1]);
      length = braced ? std::min(rest.find('}'), rest.size() - 1) + 1 : 2;
      auto escape = translate_escape(rest[1], open_classes > 0);
      if (!escape.empty()) replacement = std::move(escape);
    } else if (open_classes == 0) {
      const bool counted =
          !result.empty() && (std::isdigit(result.back() & 0x7F) || result.back() == ',');
      if (counted && rest.starts_with("}+"))
        refuse(place, "a count followed by + is not supported");
      if (rest.starts_with("(*")) refuse(place, "verbs such as (*ACCEPT) are not supported");
      open_classes = rest.front() == '[';
    } else if (rest.starts_with("&&") || rest.starts_with("[^")) {
      refuse(place, "intersections and negations inside a class are not supported");
    } else if (rest.starts_with("[:") && rest.find(":]") != std::string_view::npos) {
      length = rest.find(":]") + 2;
    } else if (rest.front() == '[') {
      ++open_classes;  // a class inside a class adds its members
      replacement = "";
    } else if (rest.front() == ']' && --open_classes > 0) {
      replacement = "";
    }
    result += replacement ? *replacement : rest.substr(0, length);
    rest.remove_prefix(length);
  }
  return result;
}

std::string quote(std::string_view literal) {
  std::string pattern;
  for (const uint8_t byte : literal) {
    if (byte < 0x80 && !std::isalnum(byte)) pattern += '\\';
    pattern += static_cast<char>(byte);
  }
  return pattern;
}

}  // namespace

/// A pattern in PCRE2's own dialect.
class Program {
 public:
  Program(const std::string& pattern, std::string place) : place_(std::move(place)) {
    const auto whole = "(*LF)" + pattern;
    int error = 0;
    size_t offset = 0;
    pcre2_code* code =
        pcre2_compile(reinterpret_cast<PCRE2_SPTR>(whole.data()), whole.size(),
                      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error,
                      &offset, nullptr);
    if (code == nullptr) refuse(place_, error_text(error));
    code_ = owned<pcre2_code_free>(code);
    run_ = pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) == 0 ? pcre2_jit_match : pcre2_match;
  }

  std::optional<Regex::Match> find(std::string_view text, size_t start = 0) const {
    thread_local const Matcher matcher;
    // Enough to go back over the whole text a few times, and an end to a runaway pattern.
    const size_t steps = std::min<size_t>(10'000'000 + 16 * text.size(), UINT32_MAX);
    pcre2_set_match_limit(matcher.context.get(), static_cast<uint32_t>(steps));
    const int result = run_(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                            start, PCRE2_NO_UTF_CHECK, matcher.data.get(), matcher.context.get());
    if (result == PCRE2_ERROR_NOMATCH) return std::nullopt;
    if (result < 0) refuse(place_, error_text(result));
    const size_t* bounds = pcre2_get_ovector_pointer(matcher.data.get());
    return Regex::Match{bounds[0], bounds[1]};
  }

 private:
  std::string place_;
  std::shared_ptr<pcre2_code> code_;
  decltype(&pcre2_match) run_;
};

struct Regex::Compiled {
  Compiled(const std::string& pattern, const std::string& place, std::string_view plain = "")
      : program(pattern, place), literal(plain), atoms(RegexAtoms::of(pattern)) {
    if (!atoms) return;
    for (const auto& atom : atoms->patterns) atom_programs.emplace_back(atom, place);
  }

  Program program;
  std::string literal;  // the one text that it matches, if that is known
  std::optional<RegexAtoms> atoms;
  std::vector<Program> atom_programs;
};

Regex::Regex(std::string_view pattern, const std::string& place)
    : Regex(std::make_shared<Compiled>(translate(pattern, place), place)) {}

Regex Regex::literal(std::string_view text, const std::string& place) {
  return Regex(std::make_shared<Compiled>(quote(text), place, text));
}

Regex Regex::read(const Node& pattern) {
  if (const auto text = pattern.find("String")) return literal(text->text(), pattern.place());
  Regex regex(pattern.at("Regex").text(), pattern.place());
  constexpr size_t kRun = 64;
  for (char letter = '\t'; letter <= '~'; ++letter) regex.find(std::string(kRun, letter) + "\1é");
  return regex;
}

std::optional<Regex::Match> Regex::find(std::string_view text, size_t start) const {
  const std::string& literal = compiled_->literal;
  if (literal.empty()) return compiled_->program.find(text, start);
  const size_t begin = text.find(literal, start);
  if (begin == std::string_view::npos) return std::nullopt;
  return Match{begin, begin + literal.size()};
}

bool Regex::separates(char32_t left, char32_t right) const {
  const auto& [program, literal, atoms, tests] = *compiled_;
  if (!atoms) return false;
  const std::string before = utf8(left);
  const std::string after = utf8(right);
  RegexAtoms::Set next;
  for (size_t atom = 0; atom < tests.size(); ++atom) {
    if (atoms->followers[atom].any() && tests[atom].find(before)) next |= atoms->followers[atom];
  }
  // If all that could test `right` fail, it is as good as the end of the text.
  for (size_t atom = 0; atom < tests.size(); ++atom) {
    if (next[atom] && tests[atom].find(after)) return false;
  }
  return true;
}

bool Regex::borders(char32_t left, char32_t right) const {
  const auto& atoms = compiled_->atoms;
  return atoms && (find(utf8(left)) || (!atoms->looks_ahead && find(utf8(right))));
}

}  // namespace ingot::text
