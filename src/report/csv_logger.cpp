#include <fmt/format.h>

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "report/csv.h"
#include "report/logger.h"
#include "report/metrics_reader.h"

namespace ingot::report {
namespace {

constexpr size_t kWriteBytes = size_t{1} << 20;

class CsvLogger final : public Logger {
 public:
  explicit CsvLogger(const RunFiles& run) : run_(run), scout_(run.metrics()) {}

  void update() override {
    const size_t known = columns_.size();
    while (const MetricsLine* line = scout_.next()) {
      scouted_step_ = line->step;
      for (const auto& field : line->fields) {
        if (columns_.try_emplace(field.name, columns_.size()).second) {
          header_ += "," + text_cell(field.name);
        }
      }
    }
    if (!reader_ || columns_.size() > known) {
      rewrite();
    } else if (written_step_ < scouted_step_) {
      OutputFile file(run_.csv(), OutputFile::Mode::kAppend);
      write_rows(file);
    }
  }

 private:
  void rewrite() {
    reader_.emplace(run_.metrics());
    written_step_ = -1;
    const fs::path staging = run_.csv() += StagedFolder::kSuffix;
    try {
      OutputFile file(staging);
      file.write(header_ + "\n");
      write_rows(file);
      fs::rename(staging, run_.csv());
    } catch (const std::system_error&) {
      fs::remove(staging);  // if the disk is full, checkpoints need the room more
      throw;
    }
  }

  void write_rows(OutputFile& file) {
    std::string text;
    std::vector<const Field*> cells;
    while (written_step_ < scouted_step_) {
      const MetricsLine* line = reader_->next();
      if (line == nullptr) break;
      written_step_ = line->step;
      cells.assign(columns_.size(), nullptr);
      for (const auto& field : line->fields) cells[columns_.at(field.name)] = &field;
      text += std::to_string(line->step);
      for (const Field* cell : cells) {
        text += ',';
        if (cell != nullptr)
          text += cell->number ? fmt::to_string(*cell->number) : text_cell(cell->text);
      }
      text += '\n';
      if (text.size() >= kWriteBytes) file.write(std::exchange(text, {}));
    }
    file.write(text);
  }

  RunFiles run_;
  MetricsReader scout_;  // runs ahead of `reader_`, to find the columns
  std::optional<MetricsReader> reader_;
  int64_t scouted_step_ = -1;
  int64_t written_step_ = -1;
  std::unordered_map<std::string, size_t> columns_;
  std::string header_ = "step";
};

}  // namespace

std::unique_ptr<Logger> make_csv_logger(const RunFiles& run) {
  return std::make_unique<CsvLogger>(run);
}

}  // namespace ingot::report
