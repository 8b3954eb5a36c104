#pragma once

#include "data/formats/records.h"
#include "data/input_file.h"

namespace ingot::data {

/// A large remote Parquet file, which downloads only its footer and the row groups and columns
/// that are read. It has the windows of a local copy. Null for any file that is better had whole.
std::unique_ptr<RecordFile> open_by_row_group(const InputFile& file, const ReadOptions& options,
                                              const std::stop_token& stop = {});

}  // namespace ingot::data
