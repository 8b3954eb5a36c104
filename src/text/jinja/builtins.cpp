#include "text/jinja/builtins.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>

#include "text/jinja/limits.h"
#include "text/jinja/print.h"

namespace ingot::text::jinja {
namespace {

Value range(const Value& /*self*/, const Arguments& arguments) {
  constexpr size_t kMaxRange = 100'000;  // as in Jinja's sandbox
  auto [start, stop, step] = arguments.bind("start", "stop", "step");
  if (arguments.size() == 1) stop = std::exchange(start, Value::count(0));
  const int64_t stride = integer_or(step, 1);
  if (stride == 0) throw Error("a range cannot have the step 0");
  const int64_t end = stop.integer();
  Items items;
  for (int64_t i = start.integer(); stride > 0 ? i < end : i > end;) {
    spend(kStepsPerItem);
    if (items.size() == kMaxRange) throw Error("a range exceeds the limit of 100000 numbers");
    items.emplace_back(i);
    if (__builtin_add_overflow(i, stride, &i)) break;
  }
  return Value::list_of(std::move(items));
}

Value dict(const Value& /*self*/, const Arguments& arguments) {
  return Value::dict_of(entries_of(arguments));
}

Value raise_exception(const Value& /*self*/, const Arguments& arguments) {
  throw Error(std::string(to_string(arguments.bind("message")[0]).text()));
}

std::tm read_time(const std::string& text) {
  std::tm time{};
  const char* end = ::strptime(text.c_str(), text.size() > 10 ? "%F %T" : "%F", &time);
  const std::chrono::year_month_day day =
      std::chrono::year(time.tm_year + 1900) / (time.tm_mon + 1) / time.tm_mday;
  if (end == nullptr || *end != '\0' || !day.ok()) {
    throw Error("'" + text + "' is not a date such as 2024-07-26");
  }
  ::timegm(&time);  // fills in the weekday
  return time;
}

Value strftime_now(const Value& now, const Arguments& arguments) {
  spend(100);
  const std::tm time = read_time(std::string(now.text()));
  // Python's time has no zone. The final dot tells an empty result from one that is too long.
  std::string pattern(arguments.bind("format")[0].text());
  std::erase(pattern, '\0');
  pattern = replace(replace(pattern, "%Z", "", -1), "%z", "", -1) + '.';
  std::array<char, 1024> buffer{};
  const size_t size = std::strftime(buffer.data(), buffer.size(), pattern.c_str(), &time);
  if (size == 0) throw Error("the format of strftime_now is too long");
  return Value::owned({buffer.data(), size - 1});
}

constexpr NamedBuiltin kFunctions[] = {
    {"range", range}, {"dict", dict}, {"raise_exception", raise_exception}};

}  // namespace

void Arguments::bind_to(std::span<const std::string_view> names, std::span<Value> values) const {
  if (positional.size() > names.size()) throw Error("too many arguments");
  std::ranges::copy(positional, values.begin());
  for (const auto& [name, value] : named) {
    spend(names.size());
    const size_t index = std::ranges::find(names, name.text()) - names.begin();
    if (index == names.size() || index < positional.size()) {
      throw Error("unexpected argument " + repr(name));
    }
    values[index] = value;
  }
}

int64_t integer_or(const Value& argument, int64_t otherwise) {
  return argument.is_nothing() ? otherwise : argument.integer();
}

Characters optional_text(const Value& argument) {
  return argument.is_nothing() ? Characters() : argument.text();
}

Builtin find_in(std::span<const NamedBuiltin> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &NamedBuiltin::name);
  return found == table.end() ? nullptr : found->call;
}

Builtin find_function(std::string_view name) { return find_in(kFunctions, name); }

Entries entries_of(const Arguments& arguments) {
  Entries entries;
  for (const auto& source : arguments.positional) {
    if (const auto* mapping = source.dict()) {
      for (const auto& [key, value] : mapping->entries) assign(entries, key, value);
      continue;
    }
    if (!source.list()) source.refuse("a mapping or a list of pairs");
    for (const auto& pair : source.list()->items) {
      if (!pair.list() || pair.list()->items.size() != 2) pair.refuse("a pair");
      assign(entries, pair.list()->items[0], pair.list()->items[1]);
    }
  }
  for (const auto& [name, value] : arguments.named) assign(entries, name, value);
  return entries;
}

Value strftime_at(std::string time) {
  read_time(time);
  return Value::bound(strftime_now, Value::owned(std::move(time)));
}

}  // namespace ingot::text::jinja
