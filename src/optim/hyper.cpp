#include "optim/hyper.h"

#include "optim/algorithm.h"

namespace ingot::optim {

void Hyper::describe(config::Keys& key) {
  std::vector<std::string> names;
  for (const auto& algorithm : algorithms()) names.push_back(algorithm.name);
  key("name", name, "The optimizer.").one_of(names);
  key("lr", lr,
      "The peak rate; auto suits the optimizer and the width, and is lower for pretrained weights.")
      .at_least(0);
  key("betas", betas,
      "Decay of the first and second moments. Shampoo, CASPR and Kron read only the first.")
      .at_least(0)
      .below(1);
  key("eps", eps, "Added to the root of the second moment; auto is 1e-8, or 1e-6 for ELLIS.")
      .above(0);
  key("weight_decay", weight_decay,
      "Decoupled decay of tensors with two or more dimensions. Written in a group, it applies to "
      "all of the group's tensors. auto is 0.1, or 1e-4 for ELLIS.")
      .at_least(0);
  key("nesterov", nesterov, "Look a step ahead with the momentum; auto is true only for Muon.");
  key("cautious", cautious, "Decay a weight only where its update also leads towards zero.");
  key("normalize_grad", normalize_grad, "Scale each tensor's gradient to norm 1, after clipping.");
  key("skip_nonfinite", skip_nonfinite,
      "A tensor whose gradient is not finite sits that step out, where otherwise the run would "
      "stop.")
      .incidental();
  key("state_dtype", state_dtype, "The type of the moments; auto is that of the weights.");
  key("momentum_dtype", momentum_dtype, "The same for the first moment; auto is state_dtype.");
  key("rounding", rounding,
      "How weights and moments in bf16 are stored. nearest loses small changes, and kahan carries "
      "them over in one more buffer.");
  ellis.describe(key);
  muon.describe(key);
  key.section("kron", kron);
  key.section("shampoo", shampoo);
  added.describe(key);
}

}  // namespace ingot::optim
