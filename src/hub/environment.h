#pragma once

#include <string>

#include "base/files.h"

// What the environment says about caches and the hub. It is read at each call.
namespace ingot::hub {

/// The value without the blanks around it; "" if the variable is not set.
std::string variable(const char* name);

/// XDG_CACHE_HOME or ~/.cache; for a user without a home, a folder among the temporary files.
fs::path user_cache_folder();

/// HF_HUB_CACHE, else `hub` in HF_HOME: where Hugging Face's own clients keep models.
fs::path hub_cache_folder();

/// HF_ENDPOINT or https://huggingface.co, with no slash at its end.
std::string hub_endpoint();

/// HF_TOKEN, else the content of the file that `hf auth login` writes, else "".
std::string hub_token();

/// HF_HUB_DOWNLOAD_TIMEOUT or 30: how long a transfer may stay silent.
double stall_seconds();

/// Whether HF_HUB_OFFLINE forbids the network.
bool is_offline();

}  // namespace ingot::hub
