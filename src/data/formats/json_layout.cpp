#include "data/formats/json_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace ingot::data {
namespace {

using Kind = JsonLayout::Kind;

constexpr int kEnd = TextInput::kEnd;
/// With the mark that DOS tools put at the end of a file.
constexpr std::string_view kBlanks = " \t\r\n\x1A";

int64_t skip_blanks(TextInput& input, int64_t from) {
  return input.skip(kBlanks, from, from + kMaxRowBytes);
}

/// Where the value at `begin` ends: at the latest at `limit`, or with the file.
int64_t end_of_value(TextInput& input, int64_t begin, int64_t limit) {
  const int first = input.at(begin);
  if (first == kEnd) return begin;
  if (first != '"' && first != '[' && first != '{')
    return input.find(" \t\r\n,]}", begin + 1, limit);
  int64_t depth = 0;
  bool in_string = false;
  for (int64_t position = begin;;) {
    position = input.find(in_string ? "\"\\" : "\"[]{}", position, limit);
    if (position >= limit) return limit;
    const int mark = input.at(position);
    if (mark == kEnd) return position;
    position += mark == '\\' && input.at(position + 1) != kEnd ? 2 : 1;
    in_string ^= mark == '"';
    depth += (mark == '[' || mark == '{') - (mark == ']' || mark == '}');
    if (depth == 0 && !in_string) return position;
  }
}

int64_t end_of_row(TextInput& input, int64_t begin) {
  const int64_t end = end_of_value(input, begin, begin + kMaxRowBytes + 1);
  if (end - begin <= kMaxRowBytes) return end;
  auto problem = oversized_row(input.place(begin)).problem();
  problem.fix += "; from pandas, save with orient=\"records\"";
  throw InputError(problem);
}

struct Member {
  std::string key;
  int64_t value;
};

/// The member after an object's opening brace, or after the value before it.
std::optional<Member> member_at(TextInput& input, int64_t from) {
  int64_t begin = skip_blanks(input, from);
  if (input.at(begin) == ',') begin = skip_blanks(input, begin + 1);
  if (input.at(begin) != '"') return std::nullopt;
  const int64_t end = end_of_row(input, begin);
  const int64_t colon = skip_blanks(input, end);
  if (input.at(colon) != ':') return std::nullopt;
  Member member{.value = skip_blanks(input, colon + 1)};
  try {
    member.key = input.decode(begin + 1, end - 1);
  } catch (const DecodingError&) {
    return std::nullopt;  // whatever reads the row reports it
  }
  return member;
}

/// Whether the value is a list of objects other than the messages of a chat.
bool is_list_of_rows(TextInput& input, int64_t value, const ReadOptions& options) {
  if (input.at(value) != '[') return false;
  const int64_t first =
      input.skip(" \t\r\n,nul", value + 1, value + TextInput::kHead);  // nulls too
  if (input.at(first) != '{') return false;
  bool has_speaker = false;
  for (auto member = member_at(input, first + 1); member;
       member = member_at(input, end_of_row(input, member->value))) {
    if (names_content(member->key, options)) return true;
    has_speaker |= member->key == "role" || member->key == "from";
  }
  return !has_speaker;
}

[[noreturn]] void refuse_second_list(TextInput& input, const Member& list) {
  throw InputError({
      .place = input.place(list.value),
      .cause = fmt::format("the file holds several lists of rows, \"{:.60}\" being the second",
                           list.key),
      .fix = "save each list that you want as a file of its own",
  });
}

JsonLayout layout_of_object(TextInput& input, int64_t brace, const ReadOptions& options) {
  std::vector<Member> lists;
  for (auto member = member_at(input, brace + 1); member;) {
    if (is_list_of_rows(input, member->value, options)) {
      lists.push_back(*member);
      const int64_t limit = member->value + TextInput::kHead;
      if (end_of_value(input, member->value, limit) == limit) break;
    } else if (names_content(member->key, options)) {
      return {.kind = Kind::kObject};
    }
    member = member_at(input, end_of_row(input, member->value));
  }
  if (lists.empty()) return {.kind = Kind::kObject};
  if (lists.size() > 1) refuse_second_list(input, lists[1]);
  return {.kind = Kind::kWrapped, .first_row = lists.front().value + 1};
}

/// Checks that no row is left unread after the list that ends before `position`.
void check_rest(TextInput& input, Kind kind, int64_t position) {
  if (kind == Kind::kWrapped) {
    while (const auto member = member_at(input, position)) {
      if (is_list_of_rows(input, member->value, {})) refuse_second_list(input, *member);
      position = end_of_row(input, member->value);
    }
    position = skip_blanks(input, position);
    if (input.at(position) == '}') ++position;
  }
  position = skip_blanks(input, position);
  if (input.at(position) == kEnd) return;
  throw InputError({.place = input.place(position),
                    .cause = "the file goes on after its list of rows has ended",
                    .fix = "join the lists into one, or write a row on each line"});
}

Stretch scan_line(TextInput& input, int64_t from) {
  const int64_t end = input.find("\n", from, from + kMaxRowBytes + 1);
  if (end - from > kMaxRowBytes) throw oversized_row(input.place(from));
  return {.begin = from,
          .end = end,
          .next = input.at(end) == kEnd ? Stretch::kNoMore : end + 1,
          .is_row = input.skip(kBlanks, from, end) < end};
}

}  // namespace

JsonLayout find_json_layout(TextInput& input, const ReadOptions& options, bool named_lines) {
  const int64_t begin = input.skip(kBlanks, 0, TextInput::kHead);
  const int first = input.at(begin);
  if (first != '[' && first != '{') return {};
  const int64_t limit = begin + TextInput::kHead;
  const int64_t end = end_of_value(input, begin, limit);
  const int64_t line_end = input.find("\n", begin, limit);
  const int64_t after = input.skip(kBlanks, end, limit);
  const bool more_follows = after < limit && input.at(after) != kEnd;

  // A first line that is no whole row is a broken one if the next line starts a row of its own.
  const bool next_line_is_row = input.at(line_end + 1) == '{' && first == '{';
  if (next_line_is_row && named_lines && (end > line_end || after > line_end)) return {};
  if (more_follows) {
    const bool is_one_line = end <= line_end && (after > line_end || input.at(after) != '{');
    return {.kind = is_one_line ? Kind::kLines : Kind::kValues};
  }
  if (first == '[') return {.kind = Kind::kList, .first_row = begin + 1};
  if (named_lines && end <= line_end) return {};
  return layout_of_object(input, begin, options);
}

Stretch scan_json(TextInput& input, Kind kind, int64_t from) {
  if (kind == Kind::kLines) return scan_line(input, from);
  const int64_t limit = from + TextInput::kHead;
  const int64_t begin = input.skip(" \t\r\n\x1A,", from, limit);
  if (begin == limit) return {.next = begin};

  const bool in_list = kind == Kind::kList || kind == Kind::kWrapped;
  if (input.at(begin) == kEnd) {
    if (!in_list) return {};
    throw InputError({.place = input.place(begin),
                      .cause = "the file ends inside its list of rows",
                      .fix = "copy it again, or look for a missing quote or bracket"});
  }
  if (in_list && input.at(begin) == ']') {
    check_rest(input, kind, begin + 1);
    return {};
  }
  const int64_t end = end_of_row(input, begin);
  return {.begin = begin, .end = end, .next = end, .is_row = true};
}

}  // namespace ingot::data
