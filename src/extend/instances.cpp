#include "extend/instances.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "base/error.h"
#include "ingot/ingot.h"

namespace ingot::extend {
namespace {

/// It goes into dotted paths, YAML, a model's type and shell scripts.
void check_name(const std::string& name, const std::string& owner) {
  if (!name.empty() && name[0] >= 'a' && name[0] <= 'z' &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos &&
      name != "auto" && name != "null") {
    return;
  }
  throw InputError({.place = "the extension " + owner,
                    .cause = fmt::format("{:?} cannot be a name", name),
                    .fix = "use lower-case letters, digits and underscores, starting with a "
                           "letter; auto and null are taken"});
}

class DeclaredLimits final : public KeyLimits {
 public:
  explicit DeclaredLimits(config::Key& key) : key_(&key) {}

  KeyLimits& at_least(double bound) override { return with(&config::Key::at_least, bound); }
  KeyLimits& above(double bound) override { return with(&config::Key::above, bound); }
  KeyLimits& at_most(double bound) override { return with(&config::Key::at_most, bound); }
  KeyLimits& below(double bound) override { return with(&config::Key::below, bound); }

 private:
  KeyLimits& with(config::Key& (config::Key::*rule)(double), double bound) {
    (key_->*rule)(bound);
    return *this;
  }

  config::Key* key_;
};

/// Passes an extension's declarations on.
class Declarer final : public KeyList {
 public:
  Declarer(config::Keys& keys, std::string owner) : keys_(&keys), owner_(std::move(owner)) {}

  KeyLimits& operator()(const std::string& name, double& field, std::string help) override {
    return limits_.emplace_back(declare(name, field, std::move(help)));
  }
  KeyLimits& operator()(const std::string& name, int64_t& field, std::string help) override {
    return limits_.emplace_back(declare(name, field, std::move(help)));
  }
  void operator()(const std::string& name, bool& field, std::string help) override {
    declare(name, field, std::move(help));
  }
  void operator()(const std::string& name, std::string& field, std::string help,
                  std::vector<std::string> choices) override {
    config::Key& key = declare(name, field, std::move(help));
    if (!choices.empty()) key.one_of(std::move(choices));
  }

 private:
  template <class T>
  config::Key& declare(const std::string& name, T& field, std::string help) {
    check_name(name, owner_);
    return (*keys_)(name, field, std::move(help));
  }

  config::Keys* keys_;
  std::string owner_;
  std::deque<DeclaredLimits> limits_;
};

}  // namespace

Instance::Instance(std::string name, const Extension& defaults, Copy copy)
    : name_(std::move(name)), copy_(copy), extension_(copy(defaults)) {}

Instance::Instance(const Instance& other) : Instance(other.name_, other.get(), other.copy_) {}

Instance& Instance::operator=(const Instance& other) {
  name_ = other.name_;
  copy_ = other.copy_;
  extension_ = copy_(other.get());
  return *this;
}

void Instance::describe(config::Keys& key) {
  check_name(name_, name_);
  Declarer declarer(key, name_);
  extension_->describe(declarer);
}

void Instances::describe(config::Keys& key) {
  for (Instance& instance : all) key.section(instance.name(), instance);
}

std::vector<std::string> Instances::names() const {
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const Instance& instance : all) names.push_back(instance.name());
  return names;
}

const Instance* Instances::find(const std::string& name) const {
  const auto found = std::ranges::find(all, name, &Instance::name);
  return found == all.end() ? nullptr : &*found;
}

Instances& added_optimizers() {
  static Instances added;
  return added;
}

Instances& added_score_changes() {
  static Instances added;
  return added;
}

}  // namespace ingot::extend
