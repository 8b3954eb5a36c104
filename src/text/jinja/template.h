#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "text/jinja/limits.h"
#include "text/jinja/value.h"

// The part of Jinja that chat templates use, set up as transformers does it. docs/chats.md lists
// it.
namespace ingot::text::jinja {

struct Syntax;

/// Bytes of a rendering.
struct Span {
  size_t begin;
  size_t end;
};

struct Rendering {
  std::string text;
  /// What {% generation %} blocks printed, in order. Empty if one of them went into a macro's
  /// result or a variable, since its place is then lost.
  std::vector<Span> generated;
  /// What each pass of a loop over a watched item printed, if anything, in order.
  std::vector<Span> watched;
};

/// Names and values. Of two with one name, the later counts.
using Variables = std::vector<std::pair<std::string_view, Value>>;
using Watch = std::function<bool(const Value& item)>;

/// Immutable, and safe to share between threads. Parsing and rendering throw Error.
class Template {
 public:
  explicit Template(std::string_view source);

  Rendering render(const Variables& variables, const Watch& watch = nullptr) const;

 private:
  std::shared_ptr<const Syntax> syntax_;
};

}  // namespace ingot::text::jinja
