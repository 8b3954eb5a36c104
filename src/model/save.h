#pragma once

#include <optional>

#include "data/chat_style.h"
#include "model/folder.h"

// Writes a folder that `transformers` loads.
namespace ingot::model {

struct ModelToSave {
  ModelConfig config;
  at::ScalarType type;
  const text::Tokenizer* tokenizer;     // may be null
  const ModelFolder* source;            // whose other fields carry over; may be null
  bool has_source_tokens;               // so that its special ids carry over too
  std::optional<data::ChatStyle> chat;  // of the chats that it was trained on
};

/// All but the weights, into a folder that exists.
void write_model_files(const fs::path& folder, const ModelToSave& model);

}  // namespace ingot::model
