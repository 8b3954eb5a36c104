#include <fmt/format.h>

#include "base/console.h"
#include "base/units.h"
#include "cli/ranks.h"
#include "cli/run_command.h"
#include "cli/sweep.h"
#include "parallel/world.h"
#include "train/benchmark.h"

namespace ingot::cli {
namespace {

std::string figures_as_text(const Json& figures) {
  const double flops = figures["flops_per_second"];
  const double gemm = figures["gemm_flops_per_second"];
  return fmt::format(
      "speed        {} tokens/s ({:.3g} s a step; median of {}, {}, {}, {} threads)\n"
      "arithmetic   {:.1f} GFLOP/s, {:.2f} of a large product's {:.1f}\n"
      "peak memory  {}\n"
      "first step   {:.2f} s after launch\n",
      format_count(figures["tokens_per_second"]), figures["step_seconds"].get<double>(),
      figures["steps"].get<int64_t>(), figures["device"].get<std::string>(),
      figures["precision"].get<std::string>(), figures["threads"].get<int64_t>(), flops / 1e9,
      flops / gemm, gemm / 1e9, format_bytes(figures["peak_memory_bytes"]),
      figures["first_step_seconds"].get<double>());
}

std::string profile_as_text(const Json& figures) {
  if (!figures.contains("profile")) return "";
  constexpr auto kLine = "{:<26}{:>7}{:>10}{:>18}{:>18}{:>10}\n";
  std::string text = "\n" + fmt::format(kLine, "op", "share", "ms", "rate", "bound", "of bound");
  for (const Json& row : figures["profile"]) {
    const bool computes = row.contains("flops_per_second");
    const double rate = row.value(computes ? "flops_per_second" : "bytes_per_second", 0.0);
    const double of_bound = row.value("of_bound", 0.0);
    const auto shown = [&](double value) {
      return rate == 0 ? "-" : fmt::format("{:.1f} {}", value / 1e9, computes ? "GFLOP/s" : "GB/s");
    };
    text += fmt::format(kLine, row["op"].get<std::string>(),
                        fmt::format("{:.1f}%", 100 * row["share"].get<double>()),
                        fmt::format("{:.1f}", 1e3 * row["seconds"].get<double>()), shown(rate),
                        shown(rate / of_bound), rate == 0 ? "-" : fmt::format("{:.2f}", of_bound));
  }
  return text;
}

class Bench final : public RunCommand {
 public:
  std::string summary() const override { return "Time whole optimizer steps on random tokens."; }

  std::vector<Option> options() override {
    return {
        {"--json", "Print one JSON object.", &json_},
        {"--profile", "Add each op's share of the step, and its rate beside its bound.", &profile_},
        {"--steps", "Steps to time. Default: at least 3, for about 5 seconds.", &steps_, "N"},
        {"--warmup", "Steps before those. Default: 1.", &warmup_, "N"},
        {"--sweep", "Time each combination of values, and rank them by the hours of the whole run.",
         &sweep_.axes, "KEY=V1,V2"},
        ranks_.option("Start this many ranks on this host."),
    };
  }

  void take_arguments(std::vector<std::string>& arguments) override {
    if (!sweep_.axes.empty()) sweep_.arguments = std::exchange(arguments, {});
  }

  bool joins_ranks() const override { return true; }

  ExitStatus run(const config::Settings& settings) override {
    train::BenchmarkOptions options{.profile = profile_};
    read_flag("--steps", steps_, options.steps, [](config::Key& key) { key.at_least(1); });
    read_flag("--warmup", warmup_, options.warmup, [](config::Key& key) { key.at_least(0); });
    if (!sweep_.axes.empty()) {
      if (profile_ && !json_) {
        throw InputError({.place = "--profile",
                          .cause = "the table of --sweep has no room for profiles",
                          .fix = "add --json, or profile one mix without --sweep"});
      }
      sweep_.json = json_;
      if (profile_) sweep_.flags.emplace_back("--profile");
      if (steps_) sweep_.flags.push_back("--steps=" + *steps_);
      if (warmup_) sweep_.flags.push_back("--warmup=" + *warmup_);
      return bench_each(sweep_, ranks_);
    }
    return ranks_.run(settings, [&] {
      train::Plan plan;
      parallel::world().together([&] { plan = train::make_plan(settings); });
      const auto figures = train::run_benchmark(std::move(plan), options);
      if (parallel::world().leads())
        console::print(json_ ? json_line(figures)
                             : figures_as_text(figures) + profile_as_text(figures));
      return kDone;
    });
  }

 private:
  bool json_ = false;
  bool profile_ = false;
  Ranks ranks_;
  sweep::TimingOptions sweep_;
  std::optional<std::string> steps_;
  std::optional<std::string> warmup_;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<Bench>(); }

}  // namespace ingot::cli
