#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"

namespace ingot::text {

/// Valid UTF-8 on its way through a tokenizer, with what later steps need to know of its past.
struct Piece {
  std::string_view text;
  const Extent* origins = nullptr;  // per byte, where it lay in the input; null if nobody asks
  size_t opening = 0;               // how many leading bytes stem from the very start of the input
  bool continued = false;           // it follows a cut, so nothing goes in front of it

  Piece part(size_t begin, size_t end) const {
    return {.text = {text.data() + begin, end - begin},
            .origins = origins != nullptr ? origins + begin : nullptr,
            .opening = opening - std::min(opening, begin),
            .continued = continued && begin == 0};
  }

  /// Where these bytes lay in the input. It needs `origins`.
  Extent origin(size_t begin, size_t end) const {
    if (begin < end) return {origins[begin].begin, origins[end - 1].end};
    const size_t place = begin < text.size() ? origins[begin].begin : origins[begin - 1].end;
    return {place, place};
  }
};

/// Makes a new piece from one that is not empty, from left to right.
class Rewrite {
 public:
  explicit Rewrite(const Piece& source) : source_(source) { text_.reserve(source.text.size()); }

  const Piece& source() const { return source_; }
  /// How many bytes of the source have been kept or replaced.
  size_t done() const { return done_; }
  std::string_view rest() const { return source_.text.substr(done_); }

  void keep(size_t size) {
    text_.append(source_.text, done_, size);
    if (done_ < source_.opening) opening_ += std::min(size, source_.opening - done_);
    if (source_.origins != nullptr) {
      origins_.insert(origins_.end(), source_.origins + done_, source_.origins + done_ + size);
    }
    done_ += size;
  }

  void keep_rest() { keep(source_.text.size() - done_); }

  /// Also inserts and removes.
  void replace(size_t size, std::string_view with) {
    text_.append(with);
    if (done_ < source_.opening) opening_ += with.size();
    if (source_.origins != nullptr) {
      origins_.resize(text_.size(), source_.origin(done_, done_ + size));
    }
    done_ += size;
  }

  /// Valid while this object stays as and where it is, even once the source is gone.
  Piece result() const {
    return {text_, origins_.empty() ? nullptr : origins_.data(), opening_, source_.continued};
  }

 private:
  Piece source_;
  size_t done_ = 0;
  std::string text_;
  std::vector<Extent> origins_;
  size_t opening_ = 0;
};

}  // namespace ingot::text
