#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace ingot::report {

struct Histogram {
  double min = 0;
  double max = 0;
  double sum_squares = 0;
  std::vector<double> counts;  // of equal bins from min to max
};

/// The values of one event: a tensorflow.Summary message.
class Summary {
 public:
  void add_scalar(std::string_view tag, double value);
  void add_histogram(std::string_view tag, const Histogram& histogram);
  /// Shown as it is, not as Markdown.
  void add_text(std::string_view tag, std::string_view text);

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

/// Writes a TensorBoard event file: tensorflow.Event messages in TFRecord frames. It opens with a
/// new session, so a TensorBoard that is running forgets what earlier files told it.
class EventFile {
 public:
  /// Times are in seconds since 1970.
  EventFile(const fs::path& path, double time);

  void add(int64_t step, double time, const Summary& summary);
  void flush();

 private:
  void add_record(std::string_view event);

  OutputFile file_;
  std::string buffer_;
};

}  // namespace ingot::report
