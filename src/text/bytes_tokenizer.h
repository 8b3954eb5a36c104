#pragma once

#include "text/tokenizer_files.h"

namespace ingot::text {

/// The built-in tokenizer is a byte-level BPE with no merges, so it cannot differ from what it
/// saves. As in any tokenizer.json, the spelling of its end token is matched inside text.
TokenizerFiles bytes_tokenizer_files();

}  // namespace ingot::text
