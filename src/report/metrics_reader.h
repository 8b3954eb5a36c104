#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace ingot::report {

struct Field {
  std::string name;              // that of a nested field is OUTER/INNER
  std::optional<double> number;  // true and false are 1 and 0
  std::string text;              // of a string, or a list as JSON; a null has neither
};

struct MetricsLine {
  int64_t step = -1;
  std::vector<Field> fields;  // all but the step

  std::optional<double> number(std::string_view name) const;
};

/// Follows a metrics.jsonl. Passes over lines that are not JSON objects with a rising `step`.
class MetricsReader {
 public:
  explicit MetricsReader(const fs::path& path);
  ~MetricsReader();

  /// The next line, valid until the next call; null if there is none for now.
  const MetricsLine* next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot::report
