#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "config/value.h"

// The types that a key may have, and how each is read from and written to YAML.
namespace ingot::config {

/// A value that may be `auto`, which is the empty state. (A std::optional's is `null`.)
template <class T>
struct Auto : std::optional<T> {
  using std::optional<T>::optional;
};

/// A number of steps, or between 0 and 1 a fraction of the run.
struct Length {
  double value = 0;

  int64_t steps(int64_t run_steps) const;
};

/// Thrown by a codec; the key that was being read turns it into a message.
struct WrongType {
  const Value* value;
};

/// `type()` says in words what is accepted, `read` parses it and `write` is its inverse.
/// A component specialises this for a type of its own.
template <class T>
struct Codec;

template <class T>
struct ScalarCodec {
  static std::string type();
  static T read(const Value& value, const std::string& key);
  static Value write(const T& value);
};

template <>
struct Codec<bool> : ScalarCodec<bool> {};
/// Also 10k, 1.5B and 3e8.
template <>
struct Codec<int64_t> : ScalarCodec<int64_t> {};
template <>
struct Codec<double> : ScalarCodec<double> {};
template <>
struct Codec<Length> : ScalarCodec<Length> {};
template <>
struct Codec<std::string> : ScalarCodec<std::string> {};
/// An input path: read relative to the file that names it, and written absolute.
template <>
struct Codec<fs::path> : ScalarCodec<fs::path> {};

/// The number that a scalar spells, if it does.
std::optional<double> as_number(const Value& value);

/// With a leading "~/" replaced, which a shell leaves alone after `key=`.
fs::path expand_home(const std::string& path);

/// "a, b or c".
std::string alternatives(const std::vector<std::string>& words);

/// An enum is spelled by a function beside it, `std::vector<std::string> spellings(Enum)`, which
/// lists a word for each enumerator in order.
template <class T>
  requires std::is_enum_v<T>
struct Codec<T> {
  static std::string type() { return alternatives(spellings(T{})); }
  static T read(const Value& value, const std::string& /*key*/) {
    const auto words = spellings(T{});
    for (size_t index = 0; index < words.size(); ++index) {
      if (value.kind == Value::Kind::kScalar && value.text == words[index]) return T(index);
    }
    throw WrongType{&value};
  }
  static Value write(T value) {
    const auto words = spellings(T{});
    return Value::plain(words.at(static_cast<size_t>(value)));
  }
};

template <class T>
  requires std::is_enum_v<T>
std::string spelling(T value) {
  return Codec<T>::write(value).text;
}

/// Passes on the nested keys of an element type that has some.
template <class T>
struct Wrapping {
  static auto nested()
    requires requires { Codec<T>::nested(); }
  {
    return Codec<T>::nested();
  }
};

template <class T>
struct Codec<std::optional<T>> : Wrapping<T> {
  static std::string type() { return Codec<T>::type() + ", or null"; }
  static std::optional<T> read(const Value& value, const std::string& key) {
    if (value.kind == Value::Kind::kNull) return std::nullopt;
    return Codec<T>::read(value, key);
  }
  static Value write(const std::optional<T>& value) {
    return value ? Codec<T>::write(*value) : Value();
  }
};

template <class T>
struct Codec<Auto<T>> : Wrapping<T> {
  static std::string type() { return Codec<T>::type() + ", or auto"; }
  static Auto<T> read(const Value& value, const std::string& key) {
    if (value.is("auto")) return {};
    return Auto<T>(std::in_place, Codec<T>::read(value, key));
  }
  static Value write(const Auto<T>& value) {
    return value ? Codec<T>::write(*value) : Value::plain("auto");
  }
};

template <class T>
struct Codec<std::vector<T>> : Wrapping<T> {
  static std::string type() { return "a list, each item " + Codec<T>::type(); }
  static std::vector<T> read(const Value& value, const std::string& key) {
    if (value.kind != Value::Kind::kList) throw WrongType{&value};
    std::vector<T> items;
    items.reserve(value.items.size());
    for (const auto& item : value.items) {
      items.push_back(Codec<T>::read(item, key + "." + std::to_string(items.size())));
    }
    return items;
  }
  static Value write(const std::vector<T>& items) {
    auto list = Value::list({});
    for (const auto& item : items) list.items.push_back(Codec<T>::write(item));
    return list;
  }
};

template <>
struct Codec<std::array<double, 2>> : ScalarCodec<std::array<double, 2>> {};

}  // namespace ingot::config
