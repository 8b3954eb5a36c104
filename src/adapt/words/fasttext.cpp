#include "adapt/words/fasttext.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <unordered_map>

#include "base/encoding.h"
#include "base/error.h"
#include "data/formats/bytes.h"
#include "text/characters.h"

namespace ingot::adapt {
namespace {

constexpr int32_t kMagic = 793712314;
constexpr int32_t kNewestVersion = 12;
constexpr int64_t kLargestDim = 1 << 14;

/// One pass over a file of vectors.
class VectorReader {
 public:
  VectorReader(const fs::path& path, const std::string& name, std::span<const std::string> words)
      : bytes_(data::open_bytes(path, name)), name_(name), words_(words) {
    for (size_t index = 0; index < words.size(); ++index) {
      if (!words[index].empty()) wanted_[words[index]].push_back(index);
    }
  }

  WordVectors read() {
    if (bytes_->view(0, sizeof kMagic) ==
        std::string_view(reinterpret_cast<const char*>(&kMagic), sizeof kMagic)) {
      read_binary();
    } else {
      read_text();
    }
    if (!std::ranges::all_of(vectors_.values, [](float value) { return std::isfinite(value); })) {
      refuse("it holds numbers that are not finite");
    }
    return std::move(vectors_);
  }

 private:
  /// A row of the input matrix, and a word whose vector it is part of.
  using Use = std::pair<int64_t, size_t>;

  [[noreturn]] void refuse(std::string cause, std::string fix = "download or copy it again") const {
    throw InputError({.place = line_ > 0 ? fmt::format("{}:{}", name_, line_) : name_,
                      .cause = std::move(cause),
                      .fix = std::move(fix)});
  }

  void go_to(int64_t offset) {
    if (offset >> 24 != offset_ >> 24) bytes_->forget_before(offset);
    offset_ = offset;
  }

  bool at_end() { return bytes_->view(offset_, 1).empty(); }

  std::string_view take_bytes(int64_t count) {
    const auto bytes = bytes_->view(offset_, count);
    if (std::ssize(bytes) < count) refuse("the file is cut short");
    go_to(offset_ + count);
    return bytes;
  }

  template <class T>
  T take() {
    T value;
    const std::string_view bytes = take_bytes(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  /// Up to the next `stop`, which is passed over, or to the end.
  std::string_view take_until(char stop) {
    for (int64_t length = 1 << 12; length <= 1 << 24; length *= 4) {
      const auto bytes = bytes_->view(offset_, length);
      const size_t end = bytes.find(stop);
      if (end == bytes.npos && std::ssize(bytes) == length) continue;
      go_to(offset_ + static_cast<int64_t>(end == bytes.npos ? bytes.size() : end + 1));
      return bytes.substr(0, end);
    }
    refuse("this is not a file of word vectors", "give a .vec or .bin file of fastText");
  }

  void allocate(int64_t dim) {
    vectors_.dim = dim;
    vectors_.values.resize(words_.size() * dim);
    vectors_.listed.resize(words_.size());
  }

  /// Marks a word as listed, and says where it is wanted. Its first entry counts.
  std::vector<size_t> list(std::string_view word) {
    auto node = wanted_.extract(word);
    if (node.empty()) return {};
    for (const size_t index : node.mapped()) vectors_.listed[index] = 1;
    return std::move(node.mapped());
  }

  /// Fills `numbers` with exactly those of `text`, or says that it cannot.
  template <class T>
  static bool parse(std::string_view text, std::span<T> numbers) {
    const auto skip_blanks = [&] {
      text.remove_prefix(std::min(text.find_first_not_of(" \r"), text.size()));
    };
    for (T& number : numbers) {
      skip_blanks();
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
      if (error != std::errc()) return false;
      text.remove_prefix(end - text.data());
    }
    skip_blanks();
    return text.empty();
  }

  void read_text() {
    auto header = take_until('\n');
    if (header.starts_with(kUtf8Mark)) header.remove_prefix(kUtf8Mark.size());
    std::array<int64_t, 2> sizes{};
    const auto& [count, dim] = sizes;
    if (!parse<int64_t>(header, sizes) || count < 0 || dim < 1 || dim > kLargestDim) {
      refuse("this is neither a .bin of fastText, nor a .vec whose first line is `COUNT DIM`",
             "give one of those; a .vec must be UTF-8");
    }
    allocate(dim);
    std::vector<double> numbers(dim);
    int64_t words = 0;
    for (line_ = 2; !at_end(); ++line_) {
      const auto line = take_until('\n');
      if (line.empty() || line == "\r") continue;
      const auto word = line.substr(0, line.find(' '));
      const auto places = list(word);
      // A cut would show in the last line, so that is parsed too.
      if (++words != count && places.empty()) continue;
      if (!parse<double>(line.substr(word.size()), numbers)) {
        refuse(fmt::format("{:?} is not followed by {} numbers", word.substr(0, 80), dim),
               "mend the line, or download or copy the file again");
      }
      for (const size_t index : places) std::ranges::copy(numbers, vectors_.row(index).begin());
    }
    line_ = 0;
    if (words != count) {
      refuse(fmt::format("it has {} words, but its first line says {}", words, count),
             "download or copy it again, or correct that line");
    }
  }

  void read_binary() {
    struct Header {
      int32_t magic, version, dim, window, epochs, min_count, negatives, word_ngrams, loss, model,
          buckets, shortest, longest, update_interval;
    };
    const auto header = take<Header>();
    if (header.version > kNewestVersion) {
      refuse(fmt::format("it has version {} of fastText's format", header.version),
             fmt::format("give a .bin up to version {}, or a .vec", kNewestVersion));
    }
    take<double>();  // the sampling threshold
    const auto [entries, words, labels] = take<std::array<int32_t, 3>>();
    const auto [tokens, pruned] = take<std::array<int64_t, 2>>();
    if (header.dim < 1 || header.dim > kLargestDim || header.buckets < 0 || words < 0 ||
        entries < words) {
      refuse("its header is damaged");
    }
    allocate(header.dim);
    std::vector<Use> uses;
    for (int32_t entry = 0; entry < entries; ++entry) {
      const auto word = take_until('\0');
      if (entry < words) {
        for (const size_t index : list(word)) uses.emplace_back(entry, index);
      }
      take_bytes(sizeof(int64_t) + sizeof(int8_t));  // its count and type
    }
    if (pruned >= 0 || take<uint8_t>() != 0) {
      refuse("its vectors are quantised", "give the .bin or .vec that it was made from");
    }
    const auto [rows, columns] = take<std::array<int64_t, 2>>();
    if (rows != int64_t{words} + header.buckets || columns != header.dim) {
      refuse(fmt::format("its matrix is {} by {}, which does not fit its header", rows, columns));
    }
    const Ngrams ngrams{header.shortest, header.longest, header.buckets};
    for (size_t index = 0; index < words_.size(); ++index) {
      for (const int64_t bucket : ngrams.of(words_[index]))
        uses.emplace_back(words + bucket, index);
    }
    const int64_t end = offset_ + rows * row_bytes();
    average(uses);
    require_up_to(end);
    if (at_end()) return;
    take<uint8_t>();
    const auto outputs = take<std::array<int64_t, 2>>()[0];
    require_up_to(offset_ + std::clamp<int64_t>(outputs, 0, entries) * row_bytes());
  }

  int64_t row_bytes() const { return vectors_.dim * int64_t{sizeof(float)}; }

  void require_up_to(int64_t end) {
    go_to(end - 1);
    take_bytes(1);
  }

  /// The matrix starts at the present offset.
  void average(std::vector<Use>& uses) {
    std::ranges::sort(uses);
    const int64_t start = offset_;
    std::vector<float> row(vectors_.dim);
    std::vector<float> counts(words_.size());
    for (size_t index = 0; index < uses.size(); ++index) {
      const auto [number, word] = uses[index];
      if (index == 0 || number != uses[index - 1].first) {
        go_to(start + number * row_bytes());
        std::memcpy(row.data(), take_bytes(row_bytes()).data(), row_bytes());
      }
      std::ranges::transform(vectors_.row(word), row, vectors_.row(word).begin(), std::plus());
      ++counts[word];
    }
    for (size_t word = 0; word < words_.size(); ++word) {
      for (float& value : vectors_.row(word)) value /= std::max(counts[word], 1.0F);
    }
  }

  std::unique_ptr<data::Bytes> bytes_;
  std::string name_;
  int64_t offset_ = 0;
  int64_t line_ = 0;
  std::span<const std::string> words_;
  std::unordered_map<std::string_view, std::vector<size_t>> wanted_;  // and not yet met
  WordVectors vectors_;
};

}  // namespace

std::vector<int32_t> Ngrams::of(std::string_view word) const {
  std::vector<int32_t> found;
  if (word.empty() || word == kLineEnd || buckets == 0) return found;
  const std::string marked = fmt::format("<{}>", word);
  for (size_t begin = 0; begin < marked.size(); ++begin) {
    if (is_continuation(marked[begin])) continue;
    uint32_t hash = 2166136261;
    size_t end = begin;
    for (int32_t length = 1; length <= longest && end < marked.size(); ++length) {
      // FNV-1a, but fastText widens each byte with its sign.
      do {
        hash = (hash ^ static_cast<uint32_t>(static_cast<int8_t>(marked[end++]))) * 16777619;
      } while (end < marked.size() && is_continuation(marked[end]));
      const bool is_lone_mark = length == 1 && (begin == 0 || end == marked.size());
      if (length >= shortest && !is_lone_mark)
        found.push_back(static_cast<int32_t>(hash % buckets));
    }
  }
  return found;
}

bool WordVectors::has(size_t word) const {
  return std::ranges::any_of(row(word), [](float value) { return value != 0; });
}

WordVectors read_vectors(const fs::path& path, const std::string& name,
                         std::span<const std::string> words) {
  return VectorReader(path, name, words).read();
}

std::string vec_text(std::span<const std::string> words, const WordVectors& vectors) {
  std::string lines;
  int64_t count = 0;
  for (size_t index = 0; index < words.size(); ++index) {
    if (words[index].find_first_of(" \n") != std::string::npos) continue;
    lines += fmt::format("{} {}\n", words[index], fmt::join(vectors.row(index), " "));
    ++count;
  }
  return fmt::format("{} {}\n", count, vectors.dim) + lines;
}

}  // namespace ingot::adapt
