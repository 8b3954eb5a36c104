#include "data/hold_out.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <utility>

#include "data/walk.h"

namespace ingot::data {
namespace {

constexpr double kAutoFraction = 0.05;
constexpr int64_t kAutoMostBytes = 200'000;
constexpr int64_t kAutoFewestBytes = 100;
constexpr int64_t kAutoMostChats = 200;
constexpr int64_t kAutoFewestChats = 2;
/// A file of this size is quickly read to its end, compressed or not.
constexpr int64_t kQuickBytes = 32'000'000;

/// Rounded up, but not for an error in the last place of the fraction.
int64_t share(int64_t total, double fraction) {
  return static_cast<int64_t>(std::ceil(static_cast<double>(total) * fraction * (1 - 1e-14)));
}

int64_t size_to_hold(int64_t total, Content content, const Validation& validation) {
  if (validation.kind == Validation::Kind::kFraction) return share(total, validation.fraction);
  if (validation.kind != Validation::Kind::kAuto || content == Content::kTokens) return 0;
  const int64_t size = share(total, kAutoFraction);
  if (content == Content::kChat)
    return total < validation.fewest_chats ? 0 : std::clamp(size, kAutoFewestChats, kAutoMostChats);
  return size < kAutoFewestBytes ? 0 : std::min(size, kAutoMostBytes);
}

/// An item that is not empty, seen from one edge of the data.
struct Piece {
  Mark mark;
  int64_t size;
  bool ends_document;  // on its side away from the edge
};

/// Pieces in order from an edge, the first of them at least up to a given size in all.
using Edge = std::vector<Piece>;

Edge front_edge(const SourceReader& source, const Span& span, int64_t size) {
  Edge edge;
  for_each_window(source, {.span = span}, [&](const Window& window, const Cursor& /*at*/) {
    for (const auto& item : window.items) {
      if (item.size > 0) edge.push_back({item.mark, item.size, item.closes});
      size -= item.size;
    }
    return size > 0;
  });
  return edge;
}

/// The last pieces of `part`, which is read from its start.
std::deque<Piece> last_pieces(const SourceReader& source, const Span& part, int64_t size) {
  std::deque<Piece> pieces;
  for_each_window(source, {.span = part}, [&](const Window& window, const Cursor& /*at*/) {
    for (const auto& item : window.items) {
      if (item.size > 0) pieces.push_back({item.mark, item.size, item.opens});
      size -= item.size;
    }
    for (; !pieces.empty() && size + pieces.front().size <= 0; pieces.pop_front()) {
      size += pieces.front().size;
    }
    return true;
  });
  return pieces;
}

Edge back_edge(const SourceReader& source, const Span& span, int64_t size) {
  Edge edge;
  for (int64_t file = std::ssize(source.files_in(span)) - 1; file >= 0 && size > 0; --file) {
    int64_t windows = SourceReader::File(source, file).windows().value_or(1);
    if (file == span.end.file) windows = std::min(windows, span.end.window + 1);
    // A file that can only be read from its start is taken as one window.
    Mark end = std::min(span.end, Mark{file, std::numeric_limits<int32_t>::max()});
    for (int64_t window = windows - 1; window >= 0 && size > 0; --window) {
      const auto pieces = last_pieces(source, {{file, window}, end}, size);
      for (const auto& piece : pieces) size -= piece.size;
      edge.insert(edge.end(), pieces.rbegin(), pieces.rend());
      end = {file, window - 1, std::numeric_limits<int32_t>::max()};
    }
  }
  return edge;
}

/// The size nearest to `wanted` at which a document ends, if that misses by at most half of it
/// and leaves something; else `wanted`.
int64_t snapped(const Edge& edge, int64_t wanted, int64_t total) {
  int64_t best = 0;
  int64_t size = 0;
  for (const auto& piece : edge) {
    size += piece.size;
    if (piece.ends_document && size < total && std::abs(size - wanted) <= std::abs(best - wanted)) {
      best = size;
    }
  }
  return 2 * std::abs(best - wanted) <= wanted ? best : wanted;
}

bool end_is_near(const SourceReader& source, const Survey& train) {
  const auto files = source.files_in(train.span);
  if (!train.streams) return true;
  if (files.back().is_remote()) return false;
  return files.back().size() <= kQuickBytes ||
         SourceReader::File(source, std::ssize(files) - 1).windows().has_value();
}

}  // namespace

Span hold_out(const SourceReader& source, Survey& train, const Validation& validation) {
  const int64_t wanted = size_to_hold(train.size, source.content(), validation);
  if (wanted == 0) return {};
  const bool from_back = validation.kind != Validation::Kind::kAuto || end_is_near(source, train);
  const Edge edge = (from_back ? back_edge : front_edge)(source, train.span, 2 * wanted);
  int64_t size = snapped(edge, wanted, train.size);
  train.size -= size;

  Mark cut = from_back ? train.span.begin : train.span.end;
  for (const auto& piece : edge) {
    if (size > piece.size) {
      size -= piece.size;
      continue;
    }
    cut = piece.mark;
    if (!from_back && size == piece.size) {
      ++cut.item;
    } else {
      cut.offset = from_back ? piece.size - size : size;
    }
    break;
  }
  if (from_back) return {cut, std::exchange(train.span.end, cut)};
  return {std::exchange(train.span.begin, cut), cut};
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
