#pragma once

#include <vector>

#include "data/survey.h"
#include "data/token_source.h"

// Each function takes the validation data out of the training data and returns it. That is nothing
// unless `validation` is auto or a fraction.
namespace ingot::data {

/// From the end: text by bytes, prepared text by tokens, and chats and tokenized rows by count.
/// Cuts between documents where that comes near the share, else between characters. Where the end
/// of a stream is slow to reach, auto takes from the start.
Span hold_out(const SourceReader& source, Survey& train, const Validation& validation);

/// From the end, by tokens; nothing under auto.
std::vector<TokenSpan> hold_out(std::vector<TokenSpan>& train, const Validation& validation);

}  // namespace ingot::data
