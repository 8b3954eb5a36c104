#include "text/node.h"

#include "base/error.h"
#include "text/characters.h"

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

size_t Node::count(size_t largest) const {
  const auto value = as<uint64_t>("a whole number");
  if (value > largest) malformed(fmt::format("expected at most {}, not {}", largest, value));
  return value;
}

std::string Node::character() const {
  if (text().empty() || character_size(text()[0]) != text().size()) {
    malformed(fmt::format("expected one character, not \"{:.40}\"", text()));
  }
  return std::string(text());
}

std::string Node::insert() const {
  if (text().size() > kLongestInsert) {
    unsupported(fmt::format("more than {} bytes are not supported", kLongestInsert));
  }
  return std::string(text());
}

std::string Node::optional_insert(std::string_view field) const {
  const auto child = find(field);
  return child ? child->insert() : "";
}

std::vector<Node> Node::steps(std::string_view field) const {
  constexpr size_t kMostSteps = 64;  // each may be a level of recursion
  if (at("type").text() != "Sequence") return {*this};
  std::vector<Node> all;
  for (const auto& item : at(field).items()) {
    for (auto& step : item.steps(field)) all.push_back(std::move(step));
    if (all.size() > kMostSteps) {
      unsupported(fmt::format("more than {} steps are not supported", kMostSteps));
    }
  }
  return all;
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
      .fix =
          "use another tokenizer, or tokenize the data elsewhere and give the ids as a .npy file",
  });
}

void check_growth(size_t before, size_t after, const std::string& place) {
  constexpr size_t kLargestFactor = 64;
  if (after <= kLargestFactor * (before + kLongestInsert)) return;
  throw InputError({
      .place = place,
      .cause = fmt::format("it makes a text more than {} times as long", kLargestFactor),
      .fix = "remove the replacements that feed each other",
  });
}

}  // namespace ingot::text
