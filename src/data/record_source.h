#pragma once

#include <memory>

#include "data/encoder.h"
#include "data/source.h"
#include "data/survey.h"

namespace ingot::data {

/// Text, chats, tokenized rows or shards. What does not stream is tokenized and checked at once;
/// of a stream, only a sample is.
std::shared_ptr<const Source> make_record_source(std::shared_ptr<const Encoder> encoder,
                                                 const Survey& survey);

}  // namespace ingot::data
