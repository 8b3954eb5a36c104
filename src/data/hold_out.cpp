#include "data/hold_out.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "base/unicode.h"

namespace ingot::data {
namespace {

constexpr double kAutoFraction = 0.05;
constexpr int64_t kAutoMostBytes = 200'000;
constexpr int64_t kAutoFewestBytes = 100;

/// Rounded up, but not for an error in the last place of the fraction.
int64_t share(int64_t total, double fraction) {
  return static_cast<int64_t>(std::ceil(static_cast<double>(total) * fraction * (1 - 1e-14)));
}

int64_t bytes_to_hold(int64_t total, const Validation& validation) {
  if (validation.kind == Validation::Kind::kFraction) return share(total, validation.fraction);
  if (validation.kind != Validation::Kind::kAuto) return 0;
  const int64_t bytes = std::min(share(total, kAutoFraction), kAutoMostBytes);
  return bytes < kAutoFewestBytes ? 0 : bytes;
}

}  // namespace

Texts hold_out(Texts& train, const Validation& validation) {
  Texts held{.files = train.files};
  const int64_t wanted = bytes_to_hold(train.bytes(), validation);
  if (wanted == 0) return held;

  // The exact cut lies in `last`, and the documents after it have `after` bytes.
  auto& documents = train.documents;
  auto last = documents.end() - 1;
  int64_t after = 0;
  for (; after + std::ssize(last->text) < wanted; --last) after += std::ssize(last->text);
  const int64_t missing = wanted - after;
  const int64_t excess = std::ssize(last->text) - missing;

  const bool takes_last = excess <= missing && last != documents.begin();
  size_t kept = takes_last ? 0 : last->text.size();
  if (2 * (takes_last ? excess : missing) > wanted) kept = character_start(last->text, excess);

  if (kept > 0 && kept < last->text.size()) {
    held.documents.push_back({last->text.substr(kept), last->file, last->number});
    last->text.resize(kept);
  }
  const auto first_held = kept > 0 ? last + 1 : last;
  std::move(first_held, documents.end(), std::back_inserter(held.documents));
  documents.erase(first_held, documents.end());
  return held;
}

std::vector<TokenSpan> hold_out(std::vector<TokenSpan>& train, const Validation& validation) {
  if (validation.kind != Validation::Kind::kFraction) return {};
  int64_t total = 0;
  for (const auto& span : train) total += span.count;

  std::vector<TokenSpan> held;
  for (int64_t wanted = share(total, validation.fraction); wanted > 0;) {
    TokenSpan& last = train.back();
    const int64_t count = std::min(wanted, last.count);
    last.count -= count;
    wanted -= count;
    held.push_back({.file = last.file, .first = last.first + last.count, .count = count});
    if (last.count == 0 && train.size() > 1) train.pop_back();
  }
  std::ranges::reverse(held);
  return held;
}

}  // namespace ingot::data
