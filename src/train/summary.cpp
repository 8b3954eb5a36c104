// Plan::summary.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>
#include <set>

#include "base/units.h"
#include "ops/device.h"
#include "train/layouts.h"

namespace ingot::train {
namespace {

std::string counted(int64_t number) { return format_count(static_cast<double>(number)); }

std::string plural(int64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
}

std::string model_line(const Plan& plan) {
  const model::Shape& shape = plan.work.shape;
  const model::ModelConfig& model = plan.config.model;
  const auto depth =
      shape.loop ? fmt::format("{} + {} in a loop + {}", shape.loop->first,
                               shape.loop->end - shape.loop->first, shape.depth() - shape.loop->end)
                 : std::to_string(shape.depth());
  const auto experts = shape.experts
                           ? fmt::format(", {} of {} experts, {} parameters active",
                                         shape.experts->router.active, shape.experts->count,
                                         counted(model::active_parameters(shape, plan.work.units)))
                           : "";
  const auto& from = plan.config.checkpoint.from ? plan.config.checkpoint.from : model.from;
  return fmt::format(
      "model    {}, {} parameters: depth {}, width {}, heads {}, vocabulary {}{}; {}", model.arch,
      counted(params::parameter_count(plan.work.units)), depth, shape.width, shape.heads,
      shape.vocab, experts, from ? "from " + from->source : "fresh weights");
}

/// Those that differ only in their block's number stand for each other.
std::string kinds_of(const std::vector<std::string>& tensors) {
  std::set<std::string> seen;
  std::vector<std::string> firsts;
  for (const auto& name : tensors) {
    auto parts = config::split_path(name);
    std::erase_if(parts, [](const std::string& part) { return std::isdigit(part.front()) != 0; });
    if (seen.insert(fmt::format("{}", fmt::join(parts, "."))).second) firsts.push_back(name);
  }
  return fmt::format("{}{}", fmt::join(firsts, ", "),
                     firsts.size() < tensors.size() ? ", and their like in the other blocks" : "");
}

std::string length_line(const Plan& plan) {
  const int64_t batch = plan.config.train.batch_size.value();
  auto text =
      fmt::format("length   {} steps of {} x {} = {} tokens", plan.steps(), batch,
                  plan.config.train.seq_len.value(), counted(plan.steps() * plan.step_tokens()));
  if (!plan.rows) return text;
  return text +
         fmt::format(", {:.3g} epochs", static_cast<double>(plan.steps() * batch) /
                                            static_cast<double>(plan.rows->rows_per_epoch()));
}

std::string optimizer_line(const Plan& plan) {
  std::map<std::string, int64_t> sizes;
  int64_t frozen = params::parameter_count(plan.work.units);
  for (const auto& subject : plan.phases.front().subjects) {
    sizes[subject.hyper.name] += subject.size();
    frozen -= subject.size();
  }
  std::vector<std::string> parts;
  parts.reserve(sizes.size() + 1);
  for (const auto& [name, size] : sizes)
    parts.push_back(fmt::format("{} on {}", name, counted(size)));
  if (frozen > 0) {
    parts.push_back(fmt::format(
        "{} frozen{}", counted(frozen),
        plan.phases.size() > 1 ? fmt::format(" up to step {}", plan.config.train.only_steps.value)
                               : ""));
  }
  std::vector<std::string> states;
  for (const auto& [kind, bytes] : state_bytes(plan.config, plan.work)) {
    states.push_back(fmt::format("{} {}", kind, format_bytes(bytes)));
  }
  return fmt::format(
      "optim    {}{}; state: {}", plan.config.optim.schedule_free ? "schedule-free " : "",
      fmt::join(parts, ", "), states.empty() ? "none" : fmt::format("{}", fmt::join(states, ", ")));
}

std::string layout_line(const Plan& plan) {
  const parallel::Mesh mesh = plan.mesh();
  std::string groups;
  if (mesh.tensor > 1) groups += fmt::format(", layers split {} ways", mesh.tensor);
  if (mesh.expert > 1) groups += fmt::format(", experts {} ways", mesh.expert);
  return fmt::format("ranks    {} of {}{}; each takes {} at a time, and sends {} a step",
                     plural(mesh.replicate, "replica"), plural(mesh.shard, "shard"), groups,
                     plural(plan.config.train.micro_batch.value(), "row"),
                     format_bytes(sent_bytes(plan.config, plan.work)));
}

std::string machine_line(const Plan& plan) {
  const c10::Device device = plan.runtime.device;
  const std::string gpu =
      device.is_cpu() ? "" : (plan.imagined ? "a GPU" : ops::device_name(device)) + ", ";
  return fmt::format("machine  {}{}{}, {}, about {} of its {} of memory{}",
                     plan.work.ranks > 1 ? "each rank: " : "", gpu,
                     plural(plan.config.runtime.threads.value(), "thread"),
                     config::spelling(plan.config.runtime.precision.value()),
                     format_bytes(plan.memory.total()), format_bytes(plan.work.available),
                     plan.memory.host > 0
                         ? fmt::format(", and {} of the host's", format_bytes(plan.memory.host))
                         : "");
}

}  // namespace

std::string Plan::summary() const {
  std::vector<std::string> lines{model_line(*this)};
  if (!fresh_tensors.empty())
    lines.push_back("fresh    " + wrap_words(kinds_of(fresh_tensors), /*indent=*/9));
  if (const auto& change = config.model.scores.name) {
    lines.push_back(
        fmt::format("export   with the score change {}, which only this program loads", *change));
  } else if (const model::Family& saved = config.model.saved_family(); !saved.code.empty()) {
    lines.push_back(fmt::format(
        "export   as {}, for which transformers has no class: load it with trust_remote_code=True",
        saved.model_type));
  }
  if (!opens_inputs) {
    lines.push_back(
        fmt::format("inputs   not opened{}; plan.open_inputs=true checks them",
                    config.plan.source && !source ? ", so the shape is plan.source" : ""));
  }
  if (rows) {
    for (const auto& line : rows->summary()) lines.push_back("data     " + line);
    lines.push_back("data     " + validation.summary());
  }
  for (const auto& line : tasks.summary()) lines.push_back("task     " + line);
  lines.push_back(length_line(*this));
  lines.push_back(optimizer_line(*this));
  if (const double more = look_ahead_flops(); more > 0) {
    lines.push_back(
        fmt::format("balance  counting the experts' tokens ahead adds {:.0f}% to a step's FLOPs; "
                    "one micro-batch or\n         train.router_aux_scope=row avoids it",
                    100 * more / token_flops(steps()).full()));
  }
  if (work.ranks > 1) lines.push_back(layout_line(*this));
  lines.push_back(machine_line(*this));
  std::string choices;
  for (const auto& [name, value] : chosen.items()) {
    choices +=
        fmt::format("{}={} ", name, value.is_string() ? value.get<std::string>() : value.dump());
  }
  if (!choices.empty()) lines.push_back("chose    " + wrap_words(choices, /*indent=*/9));
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace ingot::train
