#include "text/regex_atoms.h"

#include <cctype>
#include <utility>

#include "text/characters.h"

namespace ingot::text {
namespace {

using Set = RegexAtoms::Set;
constexpr auto kAbsent = std::string_view::npos;

/// A part of a pattern: the atoms that it may begin and end with.
struct Part {
  Set first;
  Set last;
  bool may_be_empty = true;
};

/// The length of the escape that opens `text`; 0 unless it stands for one character.
size_t escape_size(std::string_view text) {
  if (text.size() < 2) return 0;
  const auto letter = static_cast<uint8_t>(text[1]);
  if (std::string_view("pPx").find(text[1]) != kAbsent && text.substr(2).starts_with('{')) {
    return text.find('}') + 1;
  }
  if (letter == 'x')
    return text.size() >= 4 && std::isxdigit(text[2] & 0x7F) && std::isxdigit(text[3] & 0x7F) ? 4
                                                                                              : 0;
  if (std::isalnum(letter)) return std::string_view("dDrntfea").find(text[1]) != kAbsent ? 2 : 0;
  return 1 + character_size(text[1]);
}

/// The same for a class in brackets.
size_t class_size(std::string_view text) {
  const size_t start = text.starts_with("[^") ? 2 : 1;
  for (size_t end = start; end < text.size();) {
    const auto rest = text.substr(end);
    if (rest[0] == ']' && end > start) return end + 1;
    const size_t size = rest[0] == '\\' ? escape_size(rest) : 1;
    if (size == 0 || rest.starts_with("[:")) return 0;
    end += size;
  }
  return 0;
}

class Parser {
 public:
  explicit Parser(std::string_view pattern) : rest_(pattern) {}

  std::optional<RegexAtoms> parse() && {
    const Part whole = alternatives(/*caseless=*/false);
    if (failed_ || whole.may_be_empty || (whole.first & assertions_).any()) return std::nullopt;
    return std::move(atoms_);
  }

 private:
  bool take(std::string_view prefix) {
    const bool found = rest_.starts_with(prefix);
    if (found) rest_.remove_prefix(prefix.size());
    return found;
  }

  Part give_up() {
    failed_ = true;
    rest_ = {};
    return {};
  }

  void link(const Set& from, const Set& to) {
    for (size_t atom = 0; atom < atoms_.followers.size(); ++atom) {
      if (from[atom]) atoms_.followers[atom] |= to;
    }
  }

  Part alternatives(bool caseless) {
    Part all{.may_be_empty = false};
    do {
      const Part part = sequence(caseless);
      all = {all.first | part.first, all.last | part.last, all.may_be_empty || part.may_be_empty};
    } while (take("|"));
    return all;
  }

  Part sequence(bool caseless) {
    Part all;
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') {
      const Part next = repeated(take("(") ? group(caseless) : single(caseless));
      link(all.last, next.first);
      if (all.may_be_empty) all.first |= next.first;
      all.last = next.may_be_empty ? all.last | next.last : next.last;
      all.may_be_empty &= next.may_be_empty;
    }
    return all;
  }

  /// Reads any quantifier after `part`. A count is taken for an endless one.
  Part repeated(Part part) {
    if (rest_.empty() || std::string_view("?*+{").find(rest_[0]) == kAbsent) return part;
    const size_t end = rest_[0] == '{' ? rest_.find_first_not_of("{0123456789,") : 0;
    if (end == kAbsent ||
        (end > 0 && (rest_[end] != '}' || end <= rest_.find_first_not_of("{,")))) {
      return give_up();
    }
    if (rest_[0] != '?') link(part.last, part.first);
    part.may_be_empty |= rest_[0] == '{' ? rest_[1] == '0' || rest_[1] == ',' : rest_[0] != '+';
    rest_.remove_prefix(end + 1);
    if (!take("?") && take("+")) atoms_.looks_ahead = true;
    return part;
  }

  Part group(bool caseless) {
    const bool ahead = take("?=") || take("?!");
    if (!ahead && !take("?:") && take("?i:")) caseless = true;
    const Part inner = alternatives(caseless);  // gives up at any other "(?"
    take(")");
    atoms_.looks_ahead |= ahead;
    return ahead ? Part{.first = inner.first} : inner;
  }

  Part single(bool caseless) {
    if (take("^") || take("$") || take("\\b") || take("\\B") || take("\\z")) {
      const Part any = add("(?s).");
      assertions_ |= any.first;
      atoms_.looks_ahead = true;
      return {.first = any.first};
    }
    size_t size = character_size(rest_[0]);
    if (rest_[0] == '\\') size = escape_size(rest_);
    if (rest_[0] == '[') size = class_size(rest_);
    if (size == 0 || std::string_view("?*+{").find(rest_[0]) != kAbsent) return give_up();
    const auto pattern = std::string(caseless ? "(?i)" : "").append(rest_, 0, size);
    rest_.remove_prefix(size);
    return add(pattern);
  }

  Part add(const std::string& pattern) {
    const size_t atom = atoms_.patterns.size();
    if (atom == Set().size()) return give_up();
    atoms_.patterns.push_back(pattern);
    atoms_.followers.emplace_back();
    return {Set().set(atom), Set().set(atom), false};
  }

  std::string_view rest_;
  RegexAtoms atoms_;
  Set assertions_;
  bool failed_ = false;
};

}  // namespace

std::optional<RegexAtoms> RegexAtoms::of(std::string_view pattern) {
  return Parser(pattern).parse();
}

}  // namespace ingot::text
