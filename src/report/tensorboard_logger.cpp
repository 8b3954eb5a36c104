#include <fmt/format.h>

#include <chrono>
#include <optional>

#include "report/event_file.h"
#include "report/history.h"
#include "report/line_follower.h"
#include "report/logger.h"
#include "report/metrics_reader.h"

namespace ingot::report {
namespace {

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// When the run would have begun had it never paused, so that TensorBoard's times are its own.
double unbroken_start(const RunFiles& run) {
  MetricsReader reader(run.metrics());
  double seconds = 0;
  while (const MetricsLine* line = reader.next()) seconds = line->number("seconds").value_or(0);
  return seconds_since_1970() - seconds;
}

/// Drops the events that ingot wrote, and names a new file that sorts after theirs. The last file
/// stays, empty: TensorBoard's Python loader never moves on from one that has vanished.
fs::path replace_event_files(const fs::path& folder) {
  constexpr std::string_view kExtension = ".ingot";
  fs::create_directories(folder);
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() != kExtension) continue;
    if (entry.file_size() == 0) {
      fs::remove(entry.path());
    } else {
      fs::resize_file(entry.path(), 0);
    }
  }
  return folder / fmt::format("events.out.tfevents.{:.6f}{}", seconds_since_1970(), kExtension);
}

/// Nothing if a number is missing or null, as for a tensor that is not finite.
std::optional<Histogram> read_histogram(const Json& line, const char* part) {
  try {
    const Json& stats = line.at(part);
    const double norm = stats.at("norm");
    return Histogram{stats.at("min"), stats.at("max"), norm * norm, stats.at("histogram")};
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

class TensorboardLogger final : public Logger {
 public:
  TensorboardLogger(const RunFiles& run, const Json& machine_facts)
      : start_(unbroken_start(run)),
        events_(replace_event_files(run.tensorboard()), start_),
        metrics_(run.metrics()),
        tensor_stats_(run.tensor_stats()) {
    Summary summary;
    summary.add_text("config", config::to_yaml(read_config(run)));
    summary.add_text("machine", json_page(machine_facts));
    events_.add(/*step=*/0, start_, summary);
  }

  void update() override {
    while (const MetricsLine* line = metrics_.next()) add_scalars(*line);
    while (const auto text = tensor_stats_.next()) {
      add_histograms(Json::parse(*text, nullptr, /*allow_exceptions=*/false));
    }
    events_.flush();
  }

 private:
  void add_scalars(const MetricsLine& line) {
    Summary summary;
    for (const auto& field : line.fields) {
      if (field.number) summary.add_scalar(field.name, *field.number);
    }
    const auto seconds = line.number("seconds");
    events_.add(line.step, seconds ? start_ + *seconds : seconds_since_1970(), summary);
  }

  void add_histograms(const Json& line) {
    if (!line.contains("step") || !line.contains("name")) return;
    Summary summary;
    for (const char* part : {"weight", "grad"}) {
      if (const auto histogram = read_histogram(line, part)) {
        summary.add_histogram(fmt::format("{}/{}", part, line["name"].get<std::string>()),
                              *histogram);
      }
    }
    events_.add(line["step"], seconds_since_1970(), summary);
  }

  double start_;
  EventFile events_;
  MetricsReader metrics_;
  LineFollower tensor_stats_;
};

}  // namespace

std::unique_ptr<Logger> make_tensorboard_logger(const RunFiles& run, const Json& machine_facts) {
  return std::make_unique<TensorboardLogger>(run, machine_facts);
}

}  // namespace ingot::report
