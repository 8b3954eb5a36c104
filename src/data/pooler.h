#pragma once

#include <memory>

#include "data/corpus.h"
#include "data/encoder.h"
#include "data/source.h"

namespace ingot::data {

/// Turns the tokenized windows of one source into pools of rows, for one cut and epoch.
class Pooler {
 public:
  /// `format` lacks only its length.
  Pooler(const Encoder& encoder, const RowFormat& format, const Cut& cut, int64_t epoch);

  /// Whether rows hold whole documents and padding, rather than running text.
  static bool pads(const SourceReader& source);

  static Corpus empty_corpus(const SourceReader& source);
  /// Adds a whole block that follows the corpus in the files.
  static void append_next(const SourceReader& source, const Block& block, Corpus& corpus);

  /// The one pool of an epoch of `corpus`.
  Pool whole(std::shared_ptr<const Corpus> corpus, const Tally& tally) const;

  /// The pools of a span, tokenized as they are needed. A pool of running text has exactly
  /// `cut.pool_rows` rows and the next goes on from its last token, so an epoch has as many rows as
  /// if it were one pool. A pool of whole documents ends with a window.
  void stream(const Span& span, const Cursor& from, const PoolVisitor& visit,
              const std::stop_token& stop) const;

 private:
  Pool lay_out(std::shared_ptr<const Corpus> corpus, int64_t text_rows, Pool pool) const;

  const Encoder* encoder_;
  const SourceReader* source_;
  RowFormat format_;
  Cut cut_;
  int64_t epoch_;
};

}  // namespace ingot::data
