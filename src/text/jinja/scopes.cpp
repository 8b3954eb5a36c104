#include "text/jinja/scopes.h"

#include "text/jinja/limits.h"

namespace ingot::text::jinja {
namespace {

constexpr size_t kBindingsPerStep = 16;

}  // namespace

Scopes::Entry::Entry(Scopes& scopes, size_t parent) : scopes_(scopes) {
  scopes.scopes_.push_back({scopes.bindings_.size(), parent, ++scopes.last_serial_});
}

Scopes::Entry::~Entry() {
  scopes_.bindings_.resize(scopes_.scopes_.back().first);
  scopes_.scopes_.pop_back();
}

void Scopes::set(std::string_view name, Value value) {
  spend(1 + (bindings_.size() - scopes_.back().first) / kBindingsPerStep);
  for (size_t i = scopes_.back().first; i < bindings_.size(); ++i) {
    if (bindings_[i].first == name.data()) {
      bindings_[i].second = std::move(value);
      return;
    }
  }
  bindings_.emplace_back(name.data(), std::move(value));
}

const Value* Scopes::find(std::string_view name) const {
  for (size_t scope = innermost();; scope = scopes_[scope].parent) {
    const size_t first = scopes_[scope].first;
    const size_t end = scope == innermost() ? bindings_.size() : scopes_[scope + 1].first;
    if (end - first >= kBindingsPerStep) spend((end - first) / kBindingsPerStep);
    for (size_t i = first; i < end; ++i) {
      if (bindings_[i].first == name.data()) return &bindings_[i].second;
    }
    if (scope == 0) return nullptr;
  }
}

}  // namespace ingot::text::jinja
