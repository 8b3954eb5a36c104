#pragma once

#include <optional>

#include "optim/settle.h"
#include "train/run_config.h"

// How each `auto` is chosen. docs/training.md gives these rules to users.
namespace ingot::train {

/// The training tokens in one epoch; empty when planning without data.
using DataSize = std::optional<int64_t>;

/// The width, depth, row length and context. `usual_seq_len` is that of data::Dataset.
void choose_shape(RunConfig& run, DataSize data, int64_t usual_seq_len);

/// The batch size and the number of steps.
void choose_length(RunConfig& run, DataSize data, int64_t rows_per_epoch, int64_t parameters,
                   bool tunes_on_chats);

/// What the optimizers take their default rates from.
optim::Rates default_rates(const RunConfig& run, const model::Shape& shape);

/// The interval between validations of `valid_tokens`.
void choose_validation(RunConfig& run, int64_t valid_tokens);

}  // namespace ingot::train
