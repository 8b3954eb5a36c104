#pragma once

#include <vector>

#include "text/jinja/value.h"

namespace ingot::text::jinja {

/// The variables of a rendering. Names are compared by address, as Syntax allows.
class Scopes {
 public:
  /// A new innermost scope for as long as it exists. It sees the scope numbered `parent`.
  class Entry {
   public:
    Entry(Scopes& scopes, size_t parent);
    explicit Entry(Scopes& scopes) : Entry(scopes, scopes.innermost()) {}
    ~Entry();
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

   private:
    Scopes& scopes_;
  };

  size_t innermost() const { return scopes_.size() - 1; }
  /// Tells a scope from those that had its number before. 0 if none has that number now.
  uint64_t serial(size_t scope) const { return scope < scopes_.size() ? scopes_[scope].serial : 0; }

  /// In the innermost scope.
  void set(std::string_view name, Value value);
  /// Null if no visible scope has it. Valid until the next change.
  const Value* find(std::string_view name) const;

 private:
  struct Scope {
    size_t first;  // of its bindings, which end where the next scope's begin
    size_t parent;
    uint64_t serial;
  };

  std::vector<std::pair<const char*, Value>> bindings_;
  std::vector<Scope> scopes_{{.first = 0, .parent = 0, .serial = 1}};
  uint64_t last_serial_ = 1;
};

}  // namespace ingot::text::jinja
