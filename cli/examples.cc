#include "examples.h"

#include <map>

namespace statekeep::cli {

std::string example_of(const std::string& command) {
  static const std::map<std::string, std::string> arguments = {
      {"read", "/checkpoints/orders --at '1 hour ago' -o state.parquet"},
      {"get", R"(/checkpoints/orders --key '{"id": 7}')"},
      {"history", R"(/checkpoints/orders --key '{"id": 7}' --from 2)"},
      {"diff", "/checkpoints/orders --from 2 --to 3"},
      {"inspect", "/checkpoints/orders"},
      {"log", "/checkpoints/orders --from 03:00"},
      {"verify", "/checkpoints --recursive --quick --max-age 15m"},
      {"stats", "/checkpoints/orders --html orders.html"},
      {"repair", "/checkpoints/orders --apply"},
      {"rewind", "/checkpoints/orders --to-batch 2"},
      {"compact", "/checkpoints/orders --apply"},
      {"gc", "/checkpoints/orders --retain-batches 2 --apply"},
      {"switch-provider", "/checkpoints/orders --to statekeep --apply"},
      {"offsets", "/checkpoints/orders --source 0 --reset"},
      {"watermark", "/checkpoints/orders --set 2024-01-02T00:00:00Z"},
      {"erase", "/checkpoints/orders --where id=7"},
      {"undo", "/checkpoints/orders --apply"},
      {"break-lease", "/checkpoints/orders"},
      {"rewrite", "/checkpoints/orders /checkpoints/orders-400 --partitions 400"},
      {"backup", "/checkpoints/orders /backups/orders --keep 24"},
      {"restore", "/backups/orders /checkpoints/orders"},
      {"completions", "bash"}};
  return "Example:\n  statekeep " + command + ' ' + arguments.at(command);
}

}  // namespace statekeep::cli
