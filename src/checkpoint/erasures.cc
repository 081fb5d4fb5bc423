#include "checkpoint/erasures.h"

#include <algorithm>

#include "base/errors.h"
#include "base/json.h"
#include "base/moments.h"
#include "base/text.h"
#include "checkpoint/batches.h"
#include "checkpoint/paths.h"
#include "format/versioned_text.h"

namespace statekeep {
namespace {

std::string path_in(const Checkpoint& checkpoint) {
  return join_path(Paths(checkpoint).kept(), erasures_name);
}

}  // namespace

std::vector<ErasureRecord> parse_erasures(std::string_view text) {
  const std::vector<std::string_view> lines = split_lines(text);
  if (lines.size() < 2) throw Malformed("the file is cut short");
  parse_version(lines[0], 1, "list of erasures");
  std::vector<ErasureRecord> records;
  for (std::size_t i = 1; i < lines.size(); ++i) {
    const Json json = Json::parse(lines[i]);
    records.push_back(
        {json.at("timeMs").integer(), json.at("batchId").integer(), json.at("change").string()});
  }
  return records;
}

std::vector<ErasureRecord> read_erasures(const Checkpoint& checkpoint) {
  const std::string path = path_in(checkpoint);
  const auto text = read_metadata_file(*checkpoint.file_system(), path);
  if (!text) return {};
  return parse_file(
      {.file = path, .next_step = "delete it, and every backup from before the last erasure"},
      [&] { return parse_erasures(*text); });
}

void record_erasure(const Checkpoint& checkpoint, const std::string& change) {
  std::vector<ErasureRecord> records = read_erasures(checkpoint);
  if (std::ranges::count(records, change, &ErasureRecord::change) > 0) return;
  const std::vector<BatchId> committed = committed_batches(checkpoint);
  records.push_back({now_ms(), committed.empty() ? -1 : committed.back(), change});
  std::string text = "v1";
  for (const ErasureRecord& each : records) {
    text +=
        '\n' + Json::object(
                   {{"timeMs", each.time_ms}, {"batchId", each.batch_id}, {"change", each.change}})
                   .dump();
  }
  write_metadata_file(*checkpoint.file_system(), path_in(checkpoint), text, true);
}

}  // namespace statekeep
