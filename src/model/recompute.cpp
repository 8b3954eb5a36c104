#include "model/recompute.h"

namespace ingot::config {

using model::Recompute;

Recompute Codec<Recompute>::read(const Value& value, const std::string& key) {
  for (const auto named : {Recompute::none(), Recompute::only_mlp(), Recompute::full()}) {
    if (value.kind == Value::Kind::kScalar && value.text == write(named).text) return named;
  }
  const int64_t every = Codec<int64_t>::read(value, key);
  if (every < 1) throw WrongType{&value};
  return {.every = every};
}

Value Codec<Recompute>::write(Recompute recompute) {
  if (recompute.selective) return Value::plain("selective");
  if (recompute.every > 1) return Codec<int64_t>::write(recompute.every);
  return Value::plain(recompute.every == 0 ? "none" : "full");
}

}  // namespace ingot::config
