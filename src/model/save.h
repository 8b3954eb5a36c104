#pragma once

#include <optional>

#include "data/chat_style.h"
#include "model/folder.h"

// Writes a folder that `transformers` loads.
namespace ingot::model {

struct ModelToSave {
  const ModelConfig& config;
  at::ScalarType type;
  const text::Tokenizer* tokenizer;     // may be null
  const ModelFolder* source;            // whose other fields carry over; may be null
  bool has_source_tokens;               // so that its special ids carry over too
  std::optional<data::ChatStyle> chat;  // of the chats that it was trained on
};

/// All but the weights, into a folder that exists.
void write_model_files(const fs::path& folder, const ModelToSave& model);

/// Adds the weights to such a folder, a piece at a time. Equal tensors give equal bytes.
class WeightWriter {
 public:
  /// Of each tensor it reads the name, the shape and the `export_scale`.
  WeightWriter(const fs::path& folder, const std::vector<params::ParameterSpec>& tensors,
               at::ScalarType type);

  /// The next elements, which are of `tensor`.
  void append(const params::ParameterSpec& tensor, const at::Tensor& values);
  void finish() { file_.sync(); }

 private:
  OutputFile file_;
  at::ScalarType type_;
};

/// A tensor's elements, in pieces that are small beside any model.
std::vector<params::Range> pieces_of(const params::ParameterSpec& tensor);

}  // namespace ingot::model
