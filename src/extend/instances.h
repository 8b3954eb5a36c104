#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/keys.h"

namespace ingot {
class Extension;
}

// What a program has added through ingot/ingot.h, as sections of config keys.
namespace ingot::extend {

/// An extension under its name. A copy has its own values of the keys.
class Instance {
 public:
  using Copy = std::shared_ptr<Extension> (*)(const Extension&);

  Instance(std::string name, const Extension& defaults, Copy copy);
  Instance(const Instance& other);
  Instance& operator=(const Instance& other);

  const std::string& name() const { return name_; }
  const Extension& get() const { return *extension_; }
  /// One that later changes to the keys do not reach.
  std::shared_ptr<const Extension> snapshot() const { return copy_(*extension_); }

  /// A name that no key can have is an InputError.
  void describe(config::Keys& key);

 private:
  std::string name_;
  Copy copy_;
  std::shared_ptr<Extension> extension_;
};

struct Instances {
  std::vector<Instance> all;

  /// A section for each.
  void describe(config::Keys& key);

  std::vector<std::string> names() const;
  /// Null if there is none.
  const Instance* find(const std::string& name) const;
};

/// With their defaults. They are complete before the command line runs.
Instances& added_optimizers();
Instances& added_score_changes();

}  // namespace ingot::extend
