#include "adapt/swap_config.h"

#include "base/error.h"
#include "base/process.h"
#include "config/changes.h"
#include "hub/remote.h"
#include "model/model_name.h"

namespace ingot::config {

adapt::FileName Codec<adapt::FileName>::read(const Value& value, const std::string& key) {
  if (hub::is_remote(value.text)) return {value.text};
  // vectors/de.bin has the form of a hub id, but is meant as a file even while there is none.
  for (const char* suffix : {".vec", ".bin", ".ftz", ".txt", ".tsv", ".gz", ".zst"}) {
    if (value.text.ends_with(suffix)) return {absolute_path(Codec<fs::path>::read(value, key))};
  }
  return {Codec<model::ModelName>::read(value, key).source};
}

}  // namespace ingot::config

namespace ingot::adapt {
namespace {

void check_focus(const FocusConfig& focus) {
  if (!focus.vectors && !focus.corpus) {
    throw InputError({.key = "focus.corpus",
                      .cause = "FOCUS needs vectors of the new tokens, or text to train them on",
                      .fix = "set focus.corpus to text in the new language, or "
                             "focus.vectors to a .vec or .bin file of fastText"});
  }
  if (focus.match.empty()) {
    throw InputError({.key = "focus.match",
                      .cause = "with no kind of match, no token has a row to start from",
                      .fix = "list any of exact, symbols and fuzzy"});
  }
  if (!focus.corpus) {
    for (const auto& key : config::changed_keys(focus)) {
      if (key != "dim" && key != "epochs" && key != "min_count") continue;
      config::warn_idle("focus." + key, "no vectors are trained without focus.corpus");
    }
  } else if (focus.level == Level::kWord) {
    throw InputError({.key = "focus.level",
                      .cause = "focus.corpus trains vectors of tokens, not of words",
                      .fix = "leave this key out, or give word vectors as focus.vectors "
                             "alone"});
  } else if (focus.vectors && hub::is_remote(focus.vectors->source)) {
    throw InputError({.key = "focus.vectors",
                      .cause = "with focus.corpus it says where the trained vectors are kept, "
                               "which cannot be a URL",
                      .fix = "name a local file, or leave one of the two keys out"});
  }
}

void check_wechsel(const WechselConfig& wechsel) {
  if (wechsel.source_vectors && wechsel.target_vectors) return;
  throw InputError({
      .key = wechsel.source_vectors ? "wechsel.target_vectors" : "wechsel.source_vectors",
      .cause = "WECHSEL needs word vectors of both languages",
      .fix =
          "set wechsel.source_vectors and wechsel.target_vectors to .bin or .vec files of fastText",
  });
}

}  // namespace

std::string FileName::shown() const { return hub::redacted(source); }

fs::path FileName::fetch(const std::vector<std::string>& suffixes) const {
  return hub::resolve_file(source, suffixes);
}

void FocusConfig::describe(config::Keys& key) {
  key("vectors", vectors,
      "fastText vectors, .bin or .vec. With focus.corpus, where the trained ones are kept.");
  key("corpus", corpus, "Text in the new language, to train vectors of the tokens on.");
  key("level", level, "Whether the vectors are of the new tokens' spellings or of ordinary words.");
  key("match", match,
      "Which tokens copy a row: those of equal bytes, only digits and punctuation, or also those "
      "that differ in case and spaces.");
  key("dim", dim, "The length of trained vectors.").at_least(1).at_most(1 << 14);
  key("epochs", epochs, "Passes over the corpus.").at_least(1).at_most(1e6);
  key("min_count", min_count, "A token that occurs less often gets no vector.").at_least(1);
}

void WechselConfig::describe(config::Keys& key) {
  key("source_vectors", source_vectors, "fastText word vectors of the model's language.");
  key("target_vectors", target_vectors, "Those of the new language, of the same length.");
  key("dictionary", dictionary,
      "A source word and its translation on each line; null if the vectors are "
      "aligned already.");
  key("neighbors", neighbors, "How many source tokens a new row mixes.").at_least(1);
  key("temperature", temperature, "Divides their cosines before the softmax.").above(0);
}

void SwapConfig::describe(config::Keys& key) {
  key("seed", seed, "Seeds every draw.").at_least(0);
  key("threads", threads, "CPU threads; auto is the physical cores that ingot may use.")
      .at_least(1)
      .at_most(1024);
  key("swap.noise", noise, "Multiplies the deviation of every drawn row; 0 gives the mean.")
      .at_least(0);
  key("swap.pad_to", pad_to, "Rounds the number of rows up to a multiple of this.")
      .at_least(1)
      .at_most(1 << 20);
  key.section("focus", focus);
  key.section("wechsel", wechsel);
  data.describe_files(key, "data.");
}

void SwapConfig::check() const {
  if (init == Init::kFocus) check_focus(focus);
  if (init == Init::kWechsel) check_wechsel(wechsel);
  for (const auto& key : config::changed_keys(*this)) {
    const auto method = config::spelling(init);
    if (key.starts_with("data.") && !(init == Init::kFocus && focus.corpus)) {
      config::warn_idle(key, "no corpus is read");
    } else if ((key.starts_with("focus.") || key.starts_with("wechsel.")) &&
               !key.starts_with(method)) {
      config::warn_idle(key, "--init is " + method);
    }
  }
}

int SwapConfig::thread_count() const { return static_cast<int>(threads.value_or(usable_cores())); }

}  // namespace ingot::adapt
