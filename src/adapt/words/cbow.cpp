#include "adapt/words/cbow.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <unordered_map>

#include "base/progress.h"
#include "base/random.h"
#include "base/units.h"

namespace ingot::adapt {
namespace {

constexpr Ngrams kTrainedNgrams{.shortest = 3, .longest = 6, .buckets = 2'000'000};
constexpr double kSamplingThreshold = 1e-4;
constexpr int64_t kLargestRadius = 5;
constexpr int kNegatives = 10;
constexpr double kFirstRate = 0.05;
constexpr int64_t kTaskTokens = 1 << 13;

void add_scaled(std::span<float> sum, std::span<const float> term, float scale) {
#pragma omp simd
  for (size_t index = 0; index < sum.size(); ++index) sum[index] += scale * term[index];
}

float dot_product(std::span<const float> a, std::span<const float> b) {
  float sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(16)
  for (size_t index = 0; index < a.size(); ++index) sum += a[index] * b[index];
  return sum;
}

class Cbow {
 public:
  Cbow(std::span<const int32_t> corpus, std::span<const std::string> spellings,
       const CbowSettings& settings)
      : corpus_(corpus),
        spellings_(spellings),
        settings_(settings),
        random_(settings.seed, "word vectors"),
        line_end_(std::ranges::find(spellings, kLineEnd) - spellings.begin()),
        word_of_(spellings.size(), -1) {
    count_words();
    make_rows();
  }

  Learnt learn() {
    Learnt learnt{.vectors = {.dim = settings_.dim}};
    if (words_.size() < 2) return learnt;
    const int64_t tasks = ceil_div(std::ssize(corpus_), kTaskTokens);
    const int64_t total = tasks * settings_.epochs;
    Progress progress("batch", total);
    std::mutex showing;
#pragma omp parallel for schedule(dynamic) num_threads(settings_.threads)
    for (int64_t task = 0; task < total; ++task) {
      learn_from(task / tasks, task % tasks * kTaskTokens);
      const std::lock_guard lock(showing);
      progress.update(task + 1, "training token vectors");
    }
    learnt.vectors.values.resize(words_.size() * settings_.dim);
    for (const auto& word : words_) {
      for (const int32_t row : word.rows) {
        add_scaled(learnt.vectors.row(learnt.words.size()), inputs_.row(row),
                   1 / static_cast<float>(word.rows.size()));
      }
      learnt.words.push_back(spellings_[word.token]);
    }
    return learnt;
  }

 private:
  struct Word {
    int32_t token;
    int64_t count;
    double keep = 1;            // the chance that an occurrence is used
    std::vector<int32_t> rows;  // of `inputs_`: its own, and those of its n-grams
  };

  /// Consecutive numbers of one table.
  struct Dice {
    Random random;
    uint64_t next = 0;

    double roll() { return random.uniform(next++); }
  };

  void count_words() {
    std::vector<int64_t> counts(spellings_.size());
    for (const int32_t token : corpus_) ++counts[token];
    for (int32_t token = 0; token < std::ssize(counts); ++token) {
      if (counts[token] >= settings_.min_count) words_.push_back({token, counts[token]});
    }
    std::ranges::stable_sort(words_, std::greater(), &Word::count);
    double roots = 0;
    for (int32_t index = 0; index < std::ssize(words_); ++index) {
      Word& word = words_[index];
      const auto count = static_cast<double>(word.count);
      const double ratio = kSamplingThreshold * static_cast<double>(corpus_.size()) / count;
      word.keep = std::sqrt(ratio) + ratio;
      word_of_[word.token] = index;
      root_sums_.push_back(roots += std::sqrt(count));
    }
  }

  /// Only the buckets in use get a row.
  void make_rows() {
    std::unordered_map<int32_t, int32_t> row_of_bucket;
    int32_t rows = 0;
    for (auto& word : words_) {
      word.rows.push_back(rows++);
      for (const int32_t bucket : kTrainedNgrams.of(spellings_[word.token])) {
        const auto [entry, is_new] = row_of_bucket.emplace(bucket, rows);
        rows += is_new ? 1 : 0;
        word.rows.push_back(entry->second);
      }
    }
    inputs_.dim = outputs_.dim = settings_.dim;
    inputs_.values.resize(rows * settings_.dim);
    outputs_.values.resize(words_.size() * settings_.dim);
    Dice dice{random_.fork("start")};
    for (float& value : inputs_.values) {
      value = static_cast<float>((2 * dice.roll() - 1) / static_cast<double>(settings_.dim));
    }
  }

  /// A task's tokens. A line that goes on into the next task counts as two.
  void learn_from(int64_t epoch, int64_t first) {
    Dice dice{random_.fork(epoch).fork(first)};
    const int64_t end = std::min(first + kTaskTokens, std::ssize(corpus_));
    std::vector<int32_t> line;
    std::vector<float> rates;
    for (int64_t position = first; position < end; ++position) {
      const int32_t word = word_of_[corpus_[position]];
      if (word >= 0 && dice.roll() < words_[word].keep) {
        const auto done = static_cast<double>(epoch * std::ssize(corpus_) + position) /
                          static_cast<double>(settings_.epochs * std::ssize(corpus_));
        line.push_back(word);
        rates.push_back(static_cast<float>(kFirstRate * (1 - done)));
      }
      if (corpus_[position] != line_end_ && position + 1 < end) continue;
      if (line.size() > 1) learn_line(line, rates, dice);
      line.clear();
      rates.clear();
    }
  }

  void learn_line(std::span<const int32_t> line, std::span<const float> rates, Dice& dice) {
    std::vector<float> hidden(settings_.dim);
    std::vector<float> gradient(settings_.dim);
    std::vector<int32_t> rows;
    for (int64_t centre = 0; centre < std::ssize(line); ++centre) {
      const int64_t radius = 1 + static_cast<int64_t>(dice.roll() * kLargestRadius);
      rows.clear();
      for (int64_t other = std::max<int64_t>(centre - radius, 0);
           other <= std::min(centre + radius, std::ssize(line) - 1); ++other) {
        const auto& own = words_[line[other]].rows;
        if (other != centre) rows.insert(rows.end(), own.begin(), own.end());
      }
      std::ranges::fill(hidden, 0);
      std::ranges::fill(gradient, 0);
      const float share = 1 / static_cast<float>(rows.size());
      for (const int32_t row : rows) add_scaled(hidden, inputs_.row(row), share);
      for (int sample = 0; sample <= kNegatives; ++sample) {
        const auto output =
            outputs_.row(sample == 0 ? line[centre] : other_than(line[centre], dice));
        const float predicted = 1 / (1 + std::exp(-dot_product(output, hidden)));
        const float step = rates[centre] * ((sample == 0 ? 1.0F : 0.0F) - predicted);
        add_scaled(gradient, output, step);
        add_scaled(output, hidden, step);
      }
      for (const int32_t row : rows) add_scaled(inputs_.row(row), gradient, 1);
    }
  }

  /// A word drawn in proportion to the root of its count.
  int64_t other_than(int32_t word, Dice& dice) const {
    while (true) {
      const int64_t drawn = std::ranges::lower_bound(root_sums_, dice.roll() * root_sums_.back()) -
                            root_sums_.begin();
      if (drawn != word) return drawn;
    }
  }

  std::span<const int32_t> corpus_;
  std::span<const std::string> spellings_;
  CbowSettings settings_;
  Random random_;
  int64_t line_end_;
  std::vector<int32_t> word_of_;  // by token; -1 for one that is too rare
  std::vector<Word> words_;
  std::vector<double> root_sums_;
  WordVectors inputs_;
  WordVectors outputs_;
};

}  // namespace

Learnt train_cbow(std::span<const int32_t> corpus, std::span<const std::string> spellings,
                  const CbowSettings& settings) {
  return Cbow(corpus, spellings, settings).learn();
}

}  // namespace ingot::adapt
