#include "config/keys.h"
#include "report/monitor.h"

namespace ingot::report {

void WandbConfig::describe(config::Keys& key) {
  key("project", project, "Null is $WANDB_PROJECT, or else ingot.").incidental();
  key("entity", entity, "The user or team; null is the client's default.").incidental();
  key("name", name, "The run's name; null is that of its folder.").incidental();
  key("id", id, "The run's id; null makes one, and keeps it for resumes.").incidental();
  key("group", group, "A name that related runs share.").incidental();
  key("tags", tags, "Labels to filter runs by.").incidental();
  key("mode", mode, "offline only writes OUT/wandb; auto is the client's own setting.")
      .one_of({"auto", "online", "offline"})
      .incidental();
  key("checkpoints", checkpoints, "Upload checkpoints as artifacts.").incidental();
  key("python", python, "The Python that has the wandb package.").incidental();
}

void LoggerConfig::describe(config::Keys& key) {
  key("report", report, "Keep OUT/report.html up to date.").incidental();
  key("csv", csv, "Also write the metrics to OUT/metrics.csv.").incidental();
  key("tensorboard", tensorboard, "Also write event files to OUT/tensorboard.").incidental();
  key("wandb", wandb, "Also log to Weights & Biases; {} takes the defaults.").incidental();
  key("timeout", timeout, "The seconds that the exit waits for a slow logger.")
      .above(0)
      .at_most(86400)
      .incidental();
}

}  // namespace ingot::report
