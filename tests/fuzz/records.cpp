// The input is a line with a file's name, then that file: text, JSON, JSON Lines, CSV or TSV.

#include "data/formats/records.h"

#include <string>

#include "base/unicode.h"
#include "target.h"

void ingot::fuzz::run(std::string_view input) {
  const std::string name(take_line(input));
  const auto& path = as_file(input);
  // Windows so small that rows straddle them.
  const auto file = data::open_records(path, name, {.skip_bad_rows = true, .window_bytes = 64});
  const auto check = [](const data::Record& record) {
    expect(valid_utf8_prefix(record.text) == record.text.size(), "text is UTF-8");
    expect(!record.place().empty(), "a record has a place");
    return true;
  };
  // A few compressed bytes can stand for any number of windows.
  constexpr int64_t kMostWindows = 200;
  for (int64_t window = 0; window < kMostWindows && file->read(window, check);) ++window;
}
