#include "cli/command.h"

namespace ingot::cli {

std::vector<Entry> all_commands() {
  std::vector<Entry> table;
  table.push_back({"demo", demo_command()});
  table.push_back({"train", train_command()});
  table.push_back({"plan", plan_command()});
  table.push_back({"eval", eval_command()});
  table.push_back({"generate", generate_command()});
  table.push_back({"tokenize", tokenize_command()});
  table.push_back({"inspect", inspect_command()});
  table.push_back({"prepare", prepare_command()});
  table.push_back({"fetch", fetch_command()});
  table.push_back({"export", export_command()});
  table.push_back({"tokenizer-train", tokenizer_train_command()});
  table.push_back({"swap-tokenizer", swap_tokenizer_command()});
  table.push_back({"retrofit", retrofit_command()});
  table.push_back({"sweep", sweep_command()});
  table.push_back({"bench", bench_command()});
  table.push_back({"report", report_command()});
  table.push_back({"doctor", doctor_command()});
  table.push_back({"recipes", recipes_command()});
  table.push_back({"keys", keys_command()});
  table.push_back({"completion", completion_command()});
  return table;
}

}  // namespace ingot::cli
