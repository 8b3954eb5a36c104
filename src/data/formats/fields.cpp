#include "data/formats/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>
#include <optional>

#include "base/console.h"
#include "base/units.h"

namespace ingot::data {
namespace {

constexpr std::string_view kShareGpt = "conversations";
constexpr std::string_view kTools = "tools";
constexpr std::string_view kIds = "input_ids";
constexpr std::string_view kMask = "attention_mask";

/// The column of exactly this name, or else the one that spells it.
std::optional<size_t> find_column(std::span<const Column> columns, std::string_view wanted) {
  std::vector<size_t> exact;
  std::vector<size_t> alike;
  for (size_t index = 0; index < columns.size(); ++index) {
    if (columns[index].name == wanted) exact.push_back(index);
    if (spells(columns[index].name, wanted)) alike.push_back(index);
  }
  const auto& found = exact.empty() ? alike : exact;
  if (found.empty()) return std::nullopt;
  if (found.size() == 1) return found.front();
  throw BadRow(fmt::format(R"(both "{}" and "{}" could be the field "{}")", columns[found[0]].name,
                           columns[found[1]].name, wanted),
               "rename or remove one of them");
}

BadRow missing(std::string_view wanted, std::string_view key, std::span<const Column> columns) {
  constexpr size_t kMostListed = 20;
  std::vector<std::string> names;
  for (const auto& column : columns.first(std::min(columns.size(), kMostListed))) {
    if (!column.name.empty()) names.push_back(fmt::format("{:.60}", column.name));
  }
  if (names.empty()) {
    return {fmt::format("there is no field \"{}\", nor any other", wanted),
            "give the row one, or remove it"};
  }
  const auto nearest = names.size() == 1 ? names.front() : nearest_word(wanted, names);
  auto fix = nearest.empty() ? fmt::format("set {} to one of them", key)
                             : fmt::format("set {}={}", key, nearest);
  if (nearest.empty() && key == "data.text_field") {
    fix += ", or data.prompt_field and data.response_field to make a chat of two";
  }
  if (key == "data.text_field") {
    fix += "; for a list of messages, set data.messages_field";
  }
  return {fmt::format("there is no field \"{}\", only {}", wanted, fmt::join(names, ", ")), fix};
}

Fields fields_of(Content content, std::span<const Column> columns, size_t first,
                 std::string_view optional_second = "") {
  Fields fields{.content = content, .columns = {first}, .names = {columns[first].name}};
  if (optional_second.empty()) return fields;
  const auto second = find_column(columns, optional_second);
  if (second) fields.columns.push_back(*second);
  fields.names.emplace_back(optional_second);
  return fields;
}

/// For a column that other trainers would read. Once is enough, whichever file it is in.
void warn_of_unread(std::span<const Column> columns, std::string_view name, std::once_flag& once,
                    std::string_view advice) {
  if (std::ranges::find(columns, name, &Column::name) == columns.end()) return;
  std::call_once(once, [&] {
    console::warn(fmt::format("the data's field \"{}\" is not read; {}", name, advice));
  });
}

Fields pair_of(std::span<const Column> columns, const ReadOptions& options) {
  Fields fields{.content = Content::kChat,
                .names = {*options.prompt_field, *options.response_field},
                .is_pair = true};
  for (size_t index = 0; index < fields.names.size(); ++index) {
    const auto column = find_column(columns, fields.names[index]);
    if (!column) throw missing_field(fields, index, columns);
    fields.columns.push_back(*column);
  }
  return fields;
}

}  // namespace

InputError BadRow::at(std::string place) const {
  return InputError({.place = std::move(place), .cause = what(), .fix = fix});
}

bool visit_row(const ReadOptions& options, Record& record, const std::function<void()>& fill,
               const RecordVisitor& visit) {
  try {
    fill();
  } catch (const BadRow& fault) {
    if (!options.skip_bad_rows) {
      throw BadRow(fault.what(), fault.fix + "; or set data.skip_bad_rows=true").at(record.place());
    }
    record = {.state = Record::State::kBad,
              .problem = {.cause = fault.what(), .fix = fault.fix},
              .place = std::move(record.place)};
  }
  return visit(record);
}

InputError oversized_row(std::string place) {
  return InputError({
      .place = std::move(place),
      .cause = fmt::format("this row is longer than the limit of {}", format_bytes(kMaxRowBytes)),
      .fix = "split it into several rows; or look for a missing quote, bracket or line end",
  });
}

bool spells(std::string_view name, std::string_view wanted) {
  constexpr std::string_view kBlanks = " \t";
  name.remove_prefix(std::min(name.find_first_not_of(kBlanks), name.size()));
  name = name.substr(0, name.find_last_not_of(kBlanks) + 1);
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(name, wanted, {}, lower, lower);
}

bool names_content(std::string_view name, const ReadOptions& options) {
  if (options.prompt_field) return spells(name, *options.prompt_field);
  if (const auto& chat = options.messages_field;
      chat && (spells(name, *chat) || spells(name, kShareGpt)))
    return true;
  return spells(name, options.text_field) || spells(name, kIds);
}

Fields choose_fields(std::span<const Column> columns, const ReadOptions& options) {
  if (options.prompt_field && options.response_field) return pair_of(columns, options);

  // A field that the user named is never passed over for one with a usual name.
  const ReadOptions usual;
  const bool text_is_named = options.text_field != usual.text_field;
  const auto text = find_column(columns, options.text_field);
  if (const auto& messages = options.messages_field) {
    const bool chat_is_named = messages != usual.messages_field;
    auto chat = find_column(columns, *messages);
    if (chat_is_named && !chat && !text_is_named)
      throw missing(*messages, "data.messages_field", columns);
    if (!chat && !chat_is_named) chat = find_column(columns, kShareGpt);
    if (chat && (chat_is_named || (!text_is_named && (!text || columns[*chat].may_hold_lists)))) {
      static std::once_flag of_system;
      static std::once_flag of_text;
      warn_of_unread(columns, "system", of_system, "make it the first message of each chat");
      if (text && !chat_is_named) {
        warn_of_unread(columns, columns[*text].name, of_text,
                       "data.messages_field=null takes it in place of the chats");
      }
      return fields_of(Content::kChat, columns, *chat, kTools);
    }
  }
  if (text && options.text_field != kIds) return fields_of(Content::kText, columns, *text);
  if (const auto ids = text_is_named ? text : find_column(columns, kIds)) {
    static std::once_flag once;
    warn_of_unread(columns, "labels", once, "a target counts wherever attention_mask is 1");
    return fields_of(Content::kTokens, columns, *ids, kMask);
  }
  throw missing(options.text_field, "data.text_field", columns);
}

BadRow missing_field(const Fields& fields, size_t index, std::span<const Column> columns) {
  const auto* key = fields.is_pair ? (index == 0 ? "data.prompt_field" : "data.response_field")
                    : fields.content == Content::kChat ? "data.messages_field"
                                                       : "data.text_field";
  return missing(fields.names[index], key, columns);
}

}  // namespace ingot::data
