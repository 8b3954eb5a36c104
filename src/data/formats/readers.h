#pragma once

#include <memory>
#include <string>

#include "data/formats/records.h"

// The reader of each format, with the arguments and promises of `open_records`.
namespace ingot::data {

using Reader = std::unique_ptr<RecordFile>(const fs::path& path, const std::string& name,
                                           const ReadOptions& options);

Reader open_plain_text;
Reader open_json;
Reader open_json_lines;
Reader open_csv;
Reader open_tsv;
Reader open_parquet;
Reader open_arrow;

}  // namespace ingot::data
