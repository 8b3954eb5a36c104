#include "optim/subject.h"

#include <c10/util/accumulate.h>

#include <algorithm>

#include "params/split.h"

namespace ingot::optim {

int64_t Subject::size() const { return c10::multiply_integers(shape); }

std::vector<StateSpec> Subject::whole_state() const {
  return algorithm->is_elementwise() ? std::vector<StateSpec>() : algorithm->state(shape, hyper);
}

std::vector<StateSpec> Subject::member_state(size_t member, at::ScalarType weight_type) const {
  const Dims& own = members[member].shape;
  auto state =
      algorithm->is_elementwise() ? algorithm->state(own, hyper) : std::vector<StateSpec>();
  if (hyper.rounding == Rounding::kKahan && weight_type != at::kFloat) {
    state.push_back({kCarry, own, hyper.state_dtype});
  }
  if (hyper.averaging_beta > 0) state.push_back({kIterate, own, StateType::kFp32});
  return state;
}

at::ScalarType type_of(const StateSpec& state, at::ScalarType weight_type) {
  if (!state.type) return weight_type;
  return state.type == StateType::kFp32 ? at::kFloat : at::kBFloat16;
}

std::vector<Subject> subjects_of(const OptimConfig& config,
                                 const std::vector<params::UnitSpec>& units,
                                 const params::Names& frozen) {
  std::map<std::pair<Membership, bool>, Hyper> known;
  std::vector<Subject> subjects;
  for (const auto& unit : units) {
    std::map<std::pair<std::string, Membership>, size_t> stacks;
    for (const auto& spec : unit) {
      if (!spec.is_trained(frozen)) continue;
      const auto kind = std::pair(config.membership_of(spec), spec.shape.size() < 2);
      if (!known.contains(kind)) known[kind] = config.hyper_of(kind.first, kind.second);
      Hyper hyper = known[kind];
      const Algorithm& algorithm = algorithm_named(hyper.name);
      if (algorithm.adam_like) hyper.lr = hyper.lr.value() * spec.rate_scale;
      if (hyper.name == "muon" && hyper.muon.stack && !spec.stack.empty()) {
        const auto [place, is_new] = stacks.try_emplace({spec.stack, kind.first}, subjects.size());
        if (!is_new) {
          subjects[place->second].members.push_back(spec);
          subjects[place->second].shape[0] += spec.shape[0];
          continue;
        }
      }
      subjects.push_back(
          {{spec}, spec.shape.empty() ? Dims{1} : spec.shape, std::move(hyper), &algorithm});
    }
  }
  return subjects;
}

std::vector<int64_t> owners_of(const std::vector<Subject>& subjects, const parallel::Mesh& mesh) {
  std::vector<std::pair<double, size_t>> whole;
  for (size_t index = 0; index < subjects.size(); ++index) {
    if (!subjects[index].algorithm->is_elementwise())
      whole.emplace_back(subjects[index].cost(), index);
  }
  std::vector<int64_t> owners(subjects.size());
  std::ranges::stable_sort(whole, std::greater(), [](const auto& each) { return each.first; });
  std::vector<double> loads(
      std::min<size_t>(mesh.ranks(), whole.size() * mesh.tensor * mesh.expert));
  for (const auto& [cost, index] : whole) {
    const params::ParameterSpec& spec = subjects[index].members.front();
    const parallel::Mesh seen = params::mesh_for(spec.kind, mesh);
    const int64_t member = params::member_with(spec, seen);
    int64_t& owner = owners[index] = member * mesh.tensor;
    for (int64_t rank = owner; rank < std::ssize(loads); ++rank) {
      if (loads[rank] < loads[owner] && seen.place(rank).member == member) owner = rank;
    }
    loads[owner] += cost;
  }
  return owners;
}

}  // namespace ingot::optim
