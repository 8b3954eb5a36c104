#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

// Python's values, as a template sees them. Only a namespace can be changed, and values do not own
// namespaces, so ownership has no cycles.
namespace ingot::text::jinja {

class Value;
struct Arguments;
struct Node;

using Items = std::vector<Value>;
using Entries = std::vector<std::pair<Value, Value>>;  // in order, each key once
/// A filter, a test or a method of `self`, or a global function.
using Builtin = Value (*)(const Value& self, const Arguments& arguments);

struct Undefined {
  std::string_view name;  // for messages; may be empty
};

struct None {};

struct String {
  std::string_view text;                     // UTF-8
  std::shared_ptr<const std::string> owner;  // null if the text outlives the rendering
  bool markup = false;                       // marked safe: what is added to it is HTML-escaped
};

struct List {
  enum class Kind { kList, kTuple, kGenerator };
  Items items;
  Kind kind;
  int depth;
};

struct Dict {
  Entries entries;
  int depth;
};

struct Namespace {
  Entries entries;
};

/// The variable `loop`.
struct Loop {
  std::shared_ptr<const List> list;
  size_t index;
};

struct Macro {
  const Node* definition;
  size_t scope;     // where it was defined
  uint64_t serial;  // of that scope, whose place others take later
};

struct Function {
  Builtin call;
  std::shared_ptr<const List> self;  // a list of one, or null
};

class Value {
 public:
  Value() = default;
  template <class T>
    requires(!std::is_same_v<T, Value>)
  Value(T data) : data_(std::move(data)) {}

  static Value count(size_t number) { return static_cast<int64_t>(number); }
  static Value owned(std::string text);
  static Value borrowed(std::string_view text) { return String{text}; }
  /// These three refuse nesting beyond kMaxNesting.
  static Value list_of(Items items, List::Kind kind = List::Kind::kList);
  static Value dict_of(Entries entries);
  static Value bound(Builtin method, Value self);

  template <class T>
  bool is() const {
    return std::holds_alternative<T>(data_);
  }
  /// These give null for a value of another type.
  template <class T>
  const T* get() const {
    return std::get_if<T>(&data_);
  }
  const List* list() const { return pointee<List>(); }
  const Dict* dict() const { return pointee<Dict>(); }

  bool is_integer() const { return is<int64_t>() || is<bool>(); }
  bool is_number() const { return is_integer() || is<double>(); }
  bool is_nothing() const { return is<Undefined>() || is<None>(); }
  bool truth() const;

  /// These throw an Error for a value of another type.
  int64_t integer() const;
  double number() const;
  std::string_view text() const;
  /// A string of `part`, which lies within text(). Copies nothing.
  Value substring(std::string_view part) const;

  /// "a string", "undefined 'tools'": for messages.
  std::string describe() const;
  [[noreturn]] void refuse(std::string_view wanted) const;

 private:
  template <class T>
  const T* pointee() const {
    const auto* pointer = get<std::shared_ptr<const T>>();
    return pointer ? pointer->get() : nullptr;
  }

  std::variant<Undefined, None, bool, int64_t, double, String, std::shared_ptr<const List>,
               std::shared_ptr<const Dict>, Namespace*, Loop, Macro, Function>
      data_;
};

/// Python's ==.
bool equal(const Value& a, const Value& b);

/// The value under `key`, or null.
const Value* find(const Entries& entries, const Value& key);
void assign(Entries& entries, Value key, Value value);

}  // namespace ingot::text::jinja
