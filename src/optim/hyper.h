#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "config/keys.h"
#include "extend/instances.h"

// The keys of the optimizers. Each struct is described in its algorithm's file.
namespace ingot::optim {

enum class Rounding { kStochastic, kNearest, kKahan };
enum class StateType { kFp32, kBf16 };

inline std::vector<std::string> spellings(Rounding /*tag*/) {
  return {"stochastic", "nearest", "kahan"};
}
inline std::vector<std::string> spellings(StateType /*tag*/) { return {"fp32", "bf16"}; }

struct EllisKeys {
  bool running_init = true;
  bool debias_betas = false;
  std::optional<double> beta2_poly;
  bool update_clipping = true;
  bool atan = true;
  bool eps_in_sqrt = false;
  std::optional<double> update_norm_floor;
  bool independent_decay = true;

  void describe(config::Keys& key);
};

struct MuonKeys {
  double momentum = 0.95;
  config::Length momentum_warmup;
  config::Length momentum_cooldown;
  double momentum_min = 0.85;
  std::string orthogonalize = "newton_schulz";
  int64_t orthogonalize_steps = 5;
  StateType orthogonalize_dtype = StateType::kBf16;
  std::optional<double> normuon_beta;
  std::string update_scale = "aspect";
  bool stack = false;

  void describe(config::Keys& key);
};

struct KronKeys {
  double lr = 0.2;
  double init_scale = 1;
  int64_t max_triangular = 8192;
  int64_t min_ndim = 2;
  std::string memory_save = "none";
  double min_prob = 0.03;
  config::Length flat_steps{1000};
  double prob_decay = 0.001;
  bool fit_momentum = true;
  StateType dtype = StateType::kFp32;

  void describe(config::Keys& key);
};

struct ShampooKeys {
  int64_t max_dim = 8192;
  int64_t merge_dims = 8192;
  int64_t block_size = 256;
  double beta = 0.999;
  config::Length stats_every{1};
  config::Length roots_every{25};
  double root = 2;
  double cutoff = 1e-6;
  std::string graft = "rmsprop";
  double graft_beta = 0.999;
  double graft_eps = 1e-8;
  config::Length start_step{1};

  void describe(config::Keys& key);
};

/// The keys that `optim` sets for all tensors, and a group for some.
struct Hyper {
  std::string name = "adamw";
  config::Auto<double> lr;
  std::array<double, 2> betas{0.9, 0.95};
  config::Auto<double> eps;
  config::Auto<double> weight_decay;
  config::Auto<bool> nesterov;
  bool cautious = false;
  bool normalize_grad = false;
  bool skip_nonfinite = false;
  config::Auto<StateType> state_dtype;
  config::Auto<StateType> momentum_dtype;
  Rounding rounding = Rounding::kStochastic;
  EllisKeys ellis;
  MuonKeys muon;
  KronKeys kron;
  ShampooKeys shampoo;
  extend::Instances added = extend::added_optimizers();

  /// Not a key. Schedule-free takes betas[0] from the algorithm, and keeps it here; else it is 0.
  double averaging_beta = 0;

  void describe(config::Keys& key);
};

}  // namespace ingot::optim
