#include <algorithm>

#include "base/stopwatch.h"
#include "report/logger.h"
#include "report/page.h"

namespace ingot::report {
namespace {

/// The pause after a write is a multiple of its time, so a large page costs no more than a small.
constexpr double kPausePerWrite = 200;
constexpr double kLeastPauseSeconds = 5;
constexpr double kMostPauseSeconds = 120;

class PageLogger final : public Logger {
 public:
  explicit PageLogger(const RunFiles& run) : history_(run) {}

  void update() override {
    if (history_.update()) stale_ = true;
    if (stale_ && since_write_.seconds() >= pause_seconds_) write(/*live=*/true);
  }

  void finish(bool /*complete*/) override {
    history_.update();
    write(/*live=*/false);
  }

 private:
  void write(bool live) {
    since_write_.restart();
    write_file_atomically(history_.run().page(), render_page({&history_}, live));
    pause_seconds_ =
        std::clamp(kPausePerWrite * since_write_.seconds(), kLeastPauseSeconds, kMostPauseSeconds);
    stale_ = false;
  }

  History history_;
  bool stale_ = true;
  Stopwatch since_write_;
  double pause_seconds_ = 0;
};

}  // namespace

std::unique_ptr<Logger> make_page_logger(const RunFiles& run) {
  return std::make_unique<PageLogger>(run);
}

}  // namespace ingot::report
