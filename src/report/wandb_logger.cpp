#include <fmt/format.h>

#include <optional>
#include <stdexcept>
#include <system_error>

#include "base/console.h"
#include "base/stopwatch.h"
#include "config/keys.h"
#include "config/settings.h"
#include "report/assets.h"
#include "report/history.h"
#include "report/logger.h"
#include "report/side_process.h"

// assets/ingot_wandb.py does the work, and describes the messages.
namespace ingot::report {
namespace {

constexpr const char* kScript = "ingot_wandb.py";

class WandbLogger final : public Logger {
 public:
  WandbLogger(const RunFiles& run, WandbConfig config, const Json& machine_facts, bool resumed,
              double timeout)
      : log_(run.wandb() / "ingot.log"), timeout_(timeout) {
    fs::create_directories(run.wandb());
    write_file_atomically(run.wandb() / kScript, asset(kScript));
    try {
      client_.emplace(std::vector{config::expand_home(config.python).string(),
                                  absolute_path(run.wandb() / kScript).string()},
                      log_);
    } catch (const std::system_error& error) {
      throw std::runtime_error(fmt::format(
          "{}\n  fix: set log.wandb.python to a Python that has the wandb package", error.what()));
    }
    if (!config.name) config.name = run.name();
    Json run_config = config::to_json(read_config(run));
    run_config["machine"] = machine_facts;
    client_->send(json_line({{"options", config::to_json(config::Keys::of(config).write())},
                             {"config", run_config},
                             {"resumed", resumed}}));
  }

  void update() override { listen(/*seconds=*/0); }

  void checkpoint_saved(const fs::path& folder, int64_t step) override {
    client_->send(json_line({{"checkpoint", absolute_path(folder).string()}, {"step", step}}));
  }

  void finish(bool complete) override {
    client_->send(json_line({{"complete", complete}}));
    for (const Stopwatch waited; !done_;) {
      const double left = timeout_ - waited.seconds();
      if (left <= 0) {
        throw std::runtime_error(fmt::format(
            "its client had not finished after {} seconds\n  fix: raise log.timeout; `wandb sync` "
            "sends what {} holds",
            timeout_, log_.parent_path().string()));
      }
      listen(left);
    }
  }

 private:
  void listen(double seconds) {
    for (const auto& line : client_->exchange(seconds)) {
      const Json message = Json::parse(line);
      if (message.contains("error")) throw std::runtime_error(message["error"].get<std::string>());
      if (message.contains("warning")) {
        console::warn("log.wandb: " + message["warning"].get<std::string>());
      }
      if (message.contains("note")) console::note(message["note"].get<std::string>());
      if (message.contains("done")) done_ = true;
    }
    if (client_->ended() && !done_) {
      throw std::runtime_error(fmt::format("its client ended early; see {}", log_.string()));
    }
  }

  fs::path log_;
  double timeout_;
  std::optional<SideProcess> client_;
  bool done_ = false;
};

}  // namespace

std::unique_ptr<Logger> make_wandb_logger(const RunFiles& run, const WandbConfig& config,
                                          const Json& machine_facts, bool resumed, double timeout) {
  return std::make_unique<WandbLogger>(run, config, machine_facts, resumed, timeout);
}

}  // namespace ingot::report
