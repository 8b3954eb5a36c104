#include "data/loader.h"

#include <fmt/format.h>

#include <deque>

#include "data/feed.h"

namespace ingot::data {
namespace {

constexpr int64_t kStepsAhead = 4;
constexpr std::chrono::milliseconds kPatience{50};

class Mixer {
 public:
  Mixer(const Mixture& mixture, const Json& position) : mixture_(&mixture) {
    const auto& parts = mixture.parts();
    const bool same_sources = position.size() == parts.size();
    bool same_shares = same_sources;
    for (size_t index = 0; index < parts.size(); ++index) {
      const Json own = index < position.size() ? position[index] : Json::object();
      feeds_.emplace_back(parts[index], own);
      unweighed_.push_back(own.value("unweighed_tokens", int64_t{0}));
      same_shares = same_shares && own.value("share", 1.0) == parts[index].share;
    }
    // New shares hold from here on, rather than starving a source to make up for the past.
    for (size_t index = 0; !same_shares && index < parts.size(); ++index) {
      unweighed_[index] = feeds_[index].tokens();
    }
  }

  Portion step(const Dealing& dealing, const std::stop_token& stop) {
    const int64_t first = dealing.first();
    std::vector<Batch> batches;
    for (int64_t row = 0; row < dealing.batch_size; ++row) {
      const bool ours = row >= first && row < dealing.end();
      if (ours && (row - first) % dealing.micro_batch == 0) {
        batches.push_back({.length = mixture_->seq_len()});
      }
      feeds_[neediest()].take(ours ? &batches.back() : nullptr, stop);
    }
    return {std::move(batches), position(), metrics()};
  }

 private:
  double weighed_tokens(size_t index) const {
    return static_cast<double>(feeds_[index].tokens() - unweighed_[index]);
  }

  /// Ties go to the last source.
  size_t neediest() const {
    double total = 0;
    for (size_t index = 0; index < feeds_.size(); ++index) total += weighed_tokens(index);
    const auto need = [&](size_t index) {
      return mixture_->parts()[index].share - weighed_tokens(index) / std::max(total, 1.0);
    };
    size_t best = 0;
    for (size_t index = 1; index < feeds_.size(); ++index) {
      if (need(index) >= need(best)) best = index;
    }
    return best;
  }

  Json position() const {
    Json all = Json::array();
    for (size_t index = 0; index < feeds_.size(); ++index) {
      Json& own = all.emplace_back(feeds_[index].position());
      own["share"] = mixture_->parts()[index].share;
      own["unweighed_tokens"] = unweighed_[index];
    }
    return all;
  }

  Json metrics() const {
    Json fields{{"epoch", 0}};
    double epoch = 0;
    Tally tally;
    for (size_t index = 0; index < feeds_.size(); ++index) {
      const Feed& feed = feeds_[index];
      epoch += feed.epochs() * (static_cast<double>(mixture_->parts()[index].census.rows) /
                                static_cast<double>(mixture_->rows_per_epoch()));
      tally += feed.tally();
      if (feeds_.size() == 1) continue;
      fields[fmt::format("data/{}/tokens", index)] = feed.tokens();
      fields[fmt::format("data/{}/epochs", index)] = feed.epochs();
    }
    fields["epoch"] = epoch;
    if (tally.empty > 0) fields["data/empty_rows"] = tally.empty;
    if (tally.bad_rows > 0) fields["data/bad_rows"] = tally.bad_rows;
    if (mixture_->pads()) {
      fields["data/truncated"] = tally.truncated;
      fields["data/dropped"] = tally.dropped;
    }
    return fields;
  }

  const Mixture* mixture_;
  std::deque<Feed> feeds_;
  std::vector<int64_t> unweighed_;  // the tokens of each source from before the present shares
};

}  // namespace

Loader::Loader(const Mixture& mixture, Dealing dealing, const Json& position)
    : portions_(std::make_unique<Ahead<Portion>>(
          kStepsAhead,
          [&mixture, dealing, position](const auto& give, const std::stop_token& stop) {
            Mixer mixer(mixture, position);
            while (true) give(mixer.step(dealing, stop), 1);
          })) {}

Loader::~Loader() = default;

void Loader::wait() {
  if (!ready_) ready_ = portions_->next();
}

std::optional<Portion> Loader::next(const std::function<bool()>& give_up) {
  while (give_up && !ready_ && !portions_->ready(kPatience)) {
    if (give_up()) return std::nullopt;
  }
  wait();
  return std::exchange(ready_, std::nullopt);
}

}  // namespace ingot::data
