#pragma once

#include <vector>

#include "data/data_config.h"
#include "data/texts.h"
#include "data/token_source.h"

// Each function takes the validation data off the end of the training data and returns it.
// That is nothing unless `validation` is auto or a fraction.
namespace ingot::data {

/// By bytes. Cuts between documents where that comes near the share, else between characters.
Texts hold_out(Texts& train, const Validation& validation);

/// By tokens; nothing under auto.
std::vector<TokenSpan> hold_out(std::vector<TokenSpan>& train, const Validation& validation);

}  // namespace ingot::data
