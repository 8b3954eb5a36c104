#include "text/sentencepiece.h"

#include "base/error.h"

#ifdef INGOT_SENTENCEPIECE

#include <sentencepiece_processor.h>

#include "text/pipeline.h"

namespace ingot::text {
namespace {

using Processor = sentencepiece::SentencePieceProcessor;

class SentencePiece final : public Pipeline {
 public:
  SentencePiece(const TokenizerFiles& files, std::unique_ptr<Processor> processor)
      : Pipeline(files),
        processor_(std::move(processor)),
        lead_in_ids_(processor_->EncodeAsIds(kLeadIn).size()) {
    for (const auto& token : vocabulary().added()) {
      const bool is_piece = token.id < processor_->GetPieceSize();
      if (!is_piece) in_texts_.add(token.content, token);
      if (!is_piece || token.special) in_chats_.add(token.content, token);
    }
  }

 private:
  /// A character that is in no piece. What follows it is encoded as the middle of a text.
  static constexpr std::string_view kLeadIn = "\U0010FFFF";

  void encode_piece(const Piece& piece, const Output& output) const override {
    const bool is_chat = output.extents != nullptr;
    (is_chat ? in_chats_ : in_texts_)
        .split(piece.text, [&](Extent part, std::optional<TokenId> id) {
          if (id) return output.add(*id, piece, part);
          encode_in_stretches(piece.part(part.begin, part.end), output);
        });
  }

  /// The library takes hundreds of bytes of memory for each token that it finds at once.
  void encode_in_stretches(const Piece& piece, const Output& output) const {
    constexpr size_t kStretch = 4096;
    for (size_t begin = 0, end = 0; begin < piece.text.size(); begin = end) {
      end = std::min(next_cut(piece.text, begin + kStretch), piece.text.size());
      const auto lead_in = piece.continued || begin > 0 ? kLeadIn : "";
      const auto found = processor_->EncodeAsImmutableProto(
          std::string(lead_in).append(piece.text, begin, end - begin));
      const auto place = [&](size_t offset) {
        return begin + std::max(offset, lead_in.size()) - lead_in.size();
      };
      for (size_t index = lead_in.empty() ? 0 : lead_in_ids_; index < found.pieces_size();
           ++index) {
        const auto token = found.pieces(static_cast<int>(index));
        const auto id = static_cast<TokenId>(token.id());
        // The library gives all of a character to the last of its bytes.
        const size_t least = processor_->IsByte(id) ? std::min(place(token.begin()) + 1, end) : 0;
        output.add(id, piece, {place(token.begin()), std::max(place(token.end()), least)});
      }
    }
  }

  std::unique_ptr<Processor> processor_;
  size_t lead_in_ids_;
  AddedTokens in_texts_;
  AddedTokens in_chats_;
};

}  // namespace

std::shared_ptr<const Tokenizer> make_sentencepiece(TokenizerFiles files) {
  auto processor = std::make_unique<Processor>();
  if (!processor->LoadFromSerializedProto(files.sentencepiece).ok()) {
    throw InputError({
        .place = files.path.string(),
        .cause = "this is not a SentencePiece model",
        .fix = "copy or download it again; for a tiktoken file, as of Llama 3, give the model's "
               "tokenizer.json",
    });
  }
  for (const auto& [field, id] : {std::pair("bos_token", processor->bos_id()),
                                  {"eos_token", processor->eos_id()},
                                  {"unk_token", processor->unk_id()},
                                  {"pad_token", processor->pad_id()}}) {
    if (files.config.contains(field) || files.special_tokens.contains(field)) continue;
    files.config[field] = id < 0 ? Json() : Json(processor->IdToPiece(id));
  }
  files.definition = stand_in_definition(files);
  return std::make_shared<SentencePiece>(files, std::move(processor));
}

}  // namespace ingot::text

#else

namespace ingot::text {

std::shared_ptr<const Tokenizer> make_sentencepiece(TokenizerFiles files) {
  throw InputError({
      .place = files.path.string(),
      .cause = "this build of ingot cannot read SentencePiece models",
      .fix = "give a tokenizer.json, or build with -DINGOT_SENTENCEPIECE=ON",
  });
}

}  // namespace ingot::text

#endif
