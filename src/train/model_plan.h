#pragma once

#include "train/plan.h"

// The steps of `make_plan` that concern the model.
namespace ingot::train {

/// In Plan::findings: OWNER/NAME@COMMIT, by the name that was given for the source.
inline constexpr const char* kModelCommits = "model_commits";
/// In Plan::findings, if LoRA's base has experts and loads as a class of transformers.
inline constexpr const char* kBaseStacksExperts = "base_stacks_experts";

/// Reads the keys again, over the defaults of the model's family and its source's config.json.
/// A hub model is pinned to its commit, and its weights stay there unless its shape needs them.
void open_source(const config::Value& given, const Site& site, Plan& plan);

/// Gives fresh weights the vocabulary of a named tokenizer that is not their source's.
void follow_tokenizer(const config::Value& given, Plan& plan);

/// Sets the shape and the tensors of `plan.work`. The vocabulary, width, depth and row length must
/// be chosen.
void settle_model(const config::Value& given, Plan& plan);

/// Checks the source's weights against those tensors.
void check_source_weights(Plan& plan);

/// Turns fractions of the run into steps, which stay when the run is lengthened or branched.
void settle_curricula(Plan& plan);

/// The run's model after `step`, when YaRN may have changed its rotary settings.
model::ModelConfig model_at(const Plan& plan, int64_t step);

}  // namespace ingot::train
