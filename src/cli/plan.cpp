#include "train/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/console.h"
#include "base/units.h"
#include "cli/run_command.h"
#include "model/decoder.h"

namespace ingot::cli {
namespace {

Json describe(const train::Plan& plan) {
  const auto units = model::Decoder::parameters(plan.shape);
  Json tensors = Json::array();
  for (const auto& unit : units) {
    for (const auto& spec : unit) {
      tensors.push_back({{"name", spec.name},
                         {"shape", spec.shape},
                         {"role", config::spelling(spec.role)},
                         {"parameters", spec.size()}});
    }
  }
  const double flops = plan.token_flops();
  const int64_t tokens = plan.steps() * plan.step_tokens();
  const train::MemoryEstimate& memory = plan.memory;
  return {
      {"parameters", params::parameter_count(units)},
      {"steps", plan.steps()},
      {"tokens", tokens},
      {"flops_per_token", flops},
      {"flops", flops * static_cast<double>(tokens)},
      {"memory_bytes", memory.total()},
      {"memory",
       {{"weights", memory.weights},
        {"gradients", memory.gradients},
        {"optimizer", memory.optimizer},
        {"activations", memory.activations},
        {"program", memory.program},
        {"reused", memory.reused}}},
      {"tensors", tensors},
      {"chosen", plan.chosen},
      {"config", config::to_json(plan.resolved())},
  };
}

std::string as_text(const train::Plan& plan, const Json& facts) {
  std::string text;
  for (const auto& tensor : facts["tensors"]) {
    text += fmt::format("{:<50} {:>16} {:>12}\n", tensor["name"].get<std::string>(),
                        fmt::format("{}", tensor["shape"].get<std::vector<int64_t>>()),
                        tensor["parameters"].get<int64_t>());
  }
  text += fmt::format("{:<67} {:>12}\n\n{}\n", "total", facts["parameters"].get<int64_t>(),
                      plan.summary());
  text += fmt::format("flops    {:.3g} a token, {:.3g} in all\n",
                      facts["flops_per_token"].get<double>(), facts["flops"].get<double>());
  std::vector<std::string> parts;
  for (const auto& [name, bytes] : facts["memory"].items()) {
    parts.push_back(fmt::format("{} {}", name, format_bytes(bytes)));
  }
  return text + fmt::format("memory   {}\n", fmt::join(parts, ", "));
}

class PlanRun final : public RunCommand {
 public:
  std::string summary() const override {
    return "Check a run and show its size, without training.";
  }
  std::vector<Option> options() override { return {{"--json", "Print one JSON object.", &json_}}; }

  ExitStatus run(const config::Settings& settings) override {
    const auto plan = train::make_plan(settings);
    const auto facts = describe(plan);
    console::print(json_ ? json_line(facts) : as_text(plan, facts));
    try {
      plan.require_memory();
    } catch (const InputError& error) {
      console::warn(
          fmt::format("on this machine {}\n  fix: {}", error.problem().cause, error.problem().fix));
    }
    return kDone;
  }

 private:
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> plan_command() { return std::make_unique<PlanRun>(); }

}  // namespace ingot::cli
