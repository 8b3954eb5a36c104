#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/types.h"
#include "config/value.h"

// A config section is a plain struct with `void describe(config::Keys& key)`, which declares each
// field once. Parsing, checks, suggestions, --help, config.yaml and the reference all use that.
namespace ingot::config {

/// One declared key, bound to its field. The methods add rules, and chain.
struct Key {
  std::string name;  // dotted, from the root of the struct being described
  std::string help;
  std::string type;  // in words: "a whole number or auto"
  std::function<void(const Value&, const std::string& full_name)> read;
  std::function<Value()> write;
  std::function<std::vector<Key>()> nested;  // the keys of a map, or of each item of a list
  std::vector<std::pair<std::string, std::function<bool(double)>>> limits;
  std::vector<std::string> words;
  bool changes_result = true;

  /// Limits hold for a number, and for each number of a list.
  Key& at_least(double bound);
  Key& above(double bound);
  Key& at_most(double bound);
  Key& below(double bound);
  /// For a string whose choices come from a table.
  Key& one_of(std::vector<std::string> choices);
  /// The trained weights do not depend on it, beyond rounding, so a resume may change it.
  Key& incidental();

  /// The type with its limits or choices.
  std::string expects() const;
};

class Keys {
 public:
  /// Declares a field of any type that has a Codec (types.h).
  template <class T>
  Key& operator()(std::string_view name, T& field, std::string help) {
    Key& key = keys_.emplace_back();
    key.name = prefix_ + std::string(name);
    key.help = std::move(help);
    key.type = Codec<T>::type();
    key.read = [&field](const Value& value, const std::string& full_name) {
      field = Codec<T>::read(value, full_name);
    };
    key.write = [&field] { return Codec<T>::write(field); };
    if constexpr (requires { Codec<T>::nested(); }) key.nested = &Codec<T>::nested;
    return key;
  }

  /// Declares the keys of `config` under `name`.
  template <class Config>
  void section(std::string_view name, Config& config) {
    const std::string outer = std::exchange(prefix_, prefix_ + std::string(name) + ".");
    config.describe(*this);
    prefix_ = outer;
  }

  template <class Config>
  static Keys of(Config& config) {
    Keys keys;
    config.describe(keys);
    return keys;
  }

  /// Sets the fields that the map `given` names. Messages put `prefix` before a key's name.
  /// An unknown key, a wrong type or a broken rule is an InputError.
  void read(const Value& given, const std::string& prefix = "") const;
  /// Every field's value, as nested maps.
  Value write() const;

  std::vector<Key> list() const { return {keys_.begin(), keys_.end()}; }

 private:
  void read_section(const Value& given, const std::string& section,
                    const std::string& prefix) const;

  std::deque<Key> keys_;
  std::string prefix_;
};

template <class T>
concept Section = requires(T config, Keys& keys) { config.describe(keys); };

/// A section as the value of one key, such as an item of a list.
template <Section T>
struct Codec<T> {
  static std::string type() { return "a map of keys"; }
  static T read(const Value& value, const std::string& key) {
    if (value.kind != Value::Kind::kMap) throw WrongType{&value};
    T config;
    Keys::of(config).read(value, key + ".");
    return config;
  }
  static Value write(T config) { return Keys::of(config).write(); }
  static std::vector<Key> nested() {
    static T defaults;
    return Keys::of(defaults).list();
  }
};

}  // namespace ingot::config
