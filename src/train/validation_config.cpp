#include "train/validation_config.h"

namespace ingot::train {

void ValidationConfig::describe(config::Keys& key) {
  key("every", every,
      "Interval between validations; the last step always has one, and with 0 only that. auto is a "
      "tenth of the run, or longer so that validating takes about 5% of the time at most.")
      .incidental();
  key("at_start", at_start,
      "Also validate before the first step, as step 0. auto does when model.from is tuned on "
      "chats.")
      .incidental();
  scoring.describe(key);
  key("train_rows", train_rows,
      "Also score this many random training rows, the same each time, as train_eval_loss.")
      .at_least(0)
      .at_most(1e12)
      .incidental();
  tasks.describe(key);
}

}  // namespace ingot::train
