#include "text/node.h"

#include "base/error.h"

namespace ingot::text {

template <class T>
T Node::as(std::string_view expected) const {
  T value{};
  if (element_.get(value) != simdjson::SUCCESS) {
    malformed(fmt::format("expected {}, not {:.40}", expected, simdjson::minify(element_)));
  }
  return value;
}

std::optional<Node> Node::find(std::string_view field) const {
  simdjson::dom::element child;
  if (object()[field].get(child) != simdjson::SUCCESS || child.is_null()) return std::nullopt;
  return Node(child, file_, fmt::format("{}{}{}", name_, name_.empty() ? "" : ".", field));
}

Node Node::at(std::string_view field) const {
  auto child = find(field);
  if (!child) malformed(fmt::format("the field \"{}\" is missing", field));
  return *std::move(child);
}

bool Node::flag(std::string_view field, bool otherwise) const {
  const auto child = find(field);
  return child ? child->as<bool>("true or false") : otherwise;
}

std::string_view Node::text() const { return as<std::string_view>("a string"); }
double Node::number() const { return as<double>("a number"); }
simdjson::dom::array Node::array() const { return as<simdjson::dom::array>("a list"); }
simdjson::dom::object Node::object() const { return as<simdjson::dom::object>("an object"); }

std::vector<Node> Node::items() const {
  std::vector<Node> items;
  for (const auto item : array()) {
    items.emplace_back(item, file_, fmt::format("{}.{}", name_, items.size()));
  }
  return items;
}

std::string Node::place() const { return name_.empty() ? file_ : file_ + ": " + name_; }

void Node::malformed(std::string cause) const {
  throw InputError({
      .place = place(),
      .cause = std::move(cause),
      .fix = "give a tokenizer.json as the tokenizers library writes it, or copy this one again",
  });
}

void Node::unsupported(std::string cause) const {
  throw InputError({
      .place = place(),
      .cause = std::move(cause),
      .fix = "use a byte-level BPE tokenizer (as of GPT-2, Llama 3 or Qwen) or tokenizer=bytes, "
             "or tokenize the data elsewhere and give the ids as a .npy file",
  });
}

}  // namespace ingot::text
