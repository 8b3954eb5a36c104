#include "cli/plan_output.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/units.h"
#include "params/split.h"
#include "train/layouts.h"

namespace ingot::cli {
namespace {

const char* short_type_name(at::ScalarType type) { return type == at::kFloat ? "fp32" : "bf16"; }

/// How a weight is kept, and how it lies on the ranks.
Json describe_storage(const params::ParameterSpec& spec, const train::Plan& plan) {
  const parallel::Mesh mesh = params::mesh_for(spec.kind, plan.mesh());
  const bool is_split = mesh.tensor > 1 && !spec.split.sections.empty();
  return {
      {"type", short_type_name(spec.kind == params::Kind::kStatistic ? at::kFloat
                                                                     : plan.runtime.weight_type)},
      {"shards", mesh.pieces()},
      {"split_axis", is_split ? Json(spec.split.axis) : Json()},
      {"expert_member", mesh.expert > 1 ? Json(params::member_with(spec, mesh)) : Json()}};
}

Json describe_state(const optim::Subject& subject, size_t member, at::ScalarType weight_type) {
  Json states = Json::array();
  const auto add = [&](const optim::StateSpec& state, const Json& owner) {
    states.push_back({{"name", state.name},
                      {"shape", state.shape},
                      {"type", short_type_name(optim::type_of(state, weight_type))},
                      {"owner", owner}});
  };
  for (const auto& state : subject.member_state(member, weight_type)) add(state, nullptr);
  for (const auto& state : subject.whole_state()) {
    if (member == 0) add(state, subject.owner);
  }
  return states;
}

Json describe_tensors(const train::Plan& plan) {
  std::map<std::string, Json> training;
  for (const auto& subject : plan.phases.back().subjects) {
    for (size_t member = 0; member < subject.members.size(); ++member) {
      training[subject.members[member].name] = {
          {"optimizer", subject.hyper.name},
          {"lr", subject.hyper.lr.value()},
          {"weight_decay", subject.hyper.weight_decay.value()},
          {"state", describe_state(subject, member, plan.runtime.weight_type)}};
    }
  }
  Json tensors = Json::array();
  for (const auto& unit : plan.work.units) {
    for (const auto& spec : unit) {
      Json& tensor = tensors.emplace_back(
          Json{{"name", spec.name},
               {"shape", spec.shape},
               {"role", config::spelling(spec.role)},
               {"parameters", spec.kind == params::Kind::kStatistic ? 0 : spec.size()},
               {"frozen", !spec.is_trained(plan.phases.front().frozen)},
               {"optimizer", nullptr}});
      tensor.update(describe_storage(spec, plan));
      if (training.contains(spec.name)) tensor.update(training[spec.name]);
    }
  }
  return tensors;
}

Json describe_layout(const train::RunConfig& run, const train::MemoryEstimate& memory,
                     const train::Workload& work) {
  const parallel::Mesh mesh = run.parallel.mesh(work.ranks);
  return {{"replicate", mesh.replicate},
          {"shard", mesh.shard},
          {"tensor", mesh.tensor},
          {"expert", mesh.expert},
          {"reshard", run.parallel.reshard},
          {"reduce", config::spelling(run.parallel.reduce)},
          {"offload", run.parallel.offload},
          {"micro_batch", run.train.micro_batch.value()},
          {"recompute", config::Codec<model::Recompute>::write(run.train.recompute.value()).text},
          {"memory_bytes", memory.total()},
          {"host_memory_bytes", memory.host},
          {"sent_bytes", train::sent_bytes(run, work)}};
}

Json describe_layouts(const std::vector<train::Layout>& layouts, const train::Workload& work) {
  Json all = Json::array();
  for (const auto& layout : layouts)
    all.push_back(describe_layout(layout.run, layout.memory, work));
  return all;
}

/// Of a block's experts, it shows the first.
std::string tensors_as_text(const Json& facts) {
  std::string text;
  bool left_out = false;
  for (const auto& tensor : facts["tensors"]) {
    const std::string name = tensor["name"];
    const bool is_further = name.find(".experts.") != std::string::npos &&
                            name.find(".experts.0.") == std::string::npos;
    if (is_further && !left_out) text += "  and the other experts, which --json lists\n";
    left_out = is_further;
    if (is_further) continue;
    text += fmt::format("{:<50} {:>16} {:>12}  ", name,
                        fmt::format("{}", tensor["shape"].get<std::vector<int64_t>>()),
                        tensor["parameters"].get<int64_t>());
    if (tensor["optimizer"].is_null()) {
      text += "frozen\n";
      continue;
    }
    text +=
        fmt::format("{:<7} lr {:<8.3g} decay {:.3g}{}\n", tensor["optimizer"].get<std::string>(),
                    tensor["lr"].get<double>(), tensor["weight_decay"].get<double>(),
                    tensor["frozen"] ? ", frozen at first" : "");
  }
  constexpr std::string_view kSum = "{:<67} {:>12}\n";
  text += fmt::format(kSum, "total", facts["parameters"].get<int64_t>());
  if (facts["active_parameters"] == facts["parameters"]) return text;
  return text + fmt::format(kSum, "active for a token", facts["active_parameters"].get<int64_t>());
}

std::string layouts_as_text(const train::Plan& plan, const Json& facts) {
  constexpr size_t kMostOthers = 6;
  std::vector<Json> layouts = facts["layouts"];
  std::vector<Json> others = facts["other_layouts"];
  std::ranges::stable_sort(others, {},
                           [](const Json& layout) { return layout["sent_bytes"].get<double>(); });
  std::copy_n(others.begin(), std::min(others.size(), kMostOthers), std::back_inserter(layouts));
  const auto device = format_bytes(plan.work.available);
  if (layouts.empty())
    return fmt::format("\nNo layout leaves a fifth of {} a rank free.\n", device);
  constexpr std::string_view kRow =
      "{:>9} {:>6} {:>6} {:>6} {:>8} {:>7} {:>8} {:>12} {:>10} {:>10} {:>9} {:>12}\n";
  auto text = fmt::format("\nLayouts that leave a fifth of {} a rank free:\n", device);
  text += fmt::format(kRow, "replicate", "shard", "tensor", "expert", "reshard", "reduce",
                      "offload", "micro_batch", "recompute", "memory", "on host", "sent a step");
  for (const auto& layout : layouts) {
    const auto word = [&](const char* name) {
      return layout[name].is_string() ? layout[name].get<std::string>() : layout[name].dump();
    };
    text +=
        fmt::format(kRow, word("replicate"), word("shard"), word("tensor"), word("expert"),
                    word("reshard"), word("reduce"), word("offload"), word("micro_batch"),
                    word("recompute"), format_bytes(layout["memory_bytes"]),
                    format_bytes(layout["host_memory_bytes"]), format_bytes(layout["sent_bytes"]));
  }
  return text;
}

/// Freezing and the curricula change it during the run. Where the curricula are long, their steps
/// are taken some at a time.
double flops_of_a_token_in_each_step(const train::Plan& plan) {
  const int64_t thaw = plan.config.train.only_steps.steps(plan.steps());
  const int64_t stride =
      plan.work.shape.loop ? ceil_div(plan.steps(), int64_t{1000}) : plan.steps();
  double total = 0;
  for (int64_t done = 0; done < plan.steps();) {
    const int64_t end = std::min({done + stride, plan.steps(), done < thaw ? thaw : plan.steps()});
    total += plan.token_flops((done + 1 + end) / 2).full() * static_cast<double>(end - done);
    done = end;
  }
  return total;
}

}  // namespace

Json describe(const train::Plan& plan) {
  const train::MemoryEstimate& memory = plan.memory;
  const double flops = plan.token_flops(plan.steps()).full();
  const double total = flops_of_a_token_in_each_step(plan);
  return {
      {"parameters", params::parameter_count(plan.work.units)},
      {"active_parameters", model::active_parameters(plan.work.shape, plan.work.units)},
      {"steps", plan.steps()},
      {"tokens", plan.steps() * plan.step_tokens()},
      {"flops_per_token", flops},
      {"look_ahead_flops_per_token", plan.look_ahead_flops()},
      {"flops", total * static_cast<double>(plan.step_tokens())},
      {"memory_bytes", memory.total()},
      {"memory",
       {{"weights", memory.weights},
        {"gradients", memory.gradients},
        {"optimizer", memory.optimizer},
        {"gathered", memory.gathered},
        {"activations", memory.activations},
        {"program", memory.program},
        {"reused", memory.reused}}},
      {"state_bytes", train::state_bytes(plan.config, plan.work)},
      {"ranks", plan.work.ranks},
      {"layout", describe_layout(plan.config, memory, plan.work)},
      {"layouts", describe_layouts(train::fitting_layouts(plan), plan.work)},
      {"other_layouts", describe_layouts(train::other_layouts(plan), plan.work)},
      {"tensors", describe_tensors(plan)},
      {"opened_inputs", plan.opens_inputs},
      {"chosen", plan.chosen},
      {"config", config::to_json(plan.resolved())},
  };
}

std::string as_text(const train::Plan& plan, const Json& facts) {
  std::vector<std::string> parts;
  for (const auto& [name, bytes] : facts["memory"].items()) {
    if (name != "gathered" || bytes > 0)
      parts.push_back(fmt::format("{} {}", name, format_bytes(bytes)));
  }
  auto text =
      fmt::format("{}\n{}\nflops    {:.3g} a token, {:.3g} in all\nmemory   {}\n",
                  tensors_as_text(facts), plan.summary(), facts["flops_per_token"].get<double>(),
                  facts["flops"].get<double>(), fmt::join(parts, ", "));
  if (plan.work.ranks > 1 || plan.imagined) text += layouts_as_text(plan, facts);
  return text;
}

}  // namespace ingot::cli
