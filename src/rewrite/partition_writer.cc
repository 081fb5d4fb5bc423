#include "rewrite/partition_writer.h"

#include <algorithm>

#include "base/uuid.h"
#include "checkpoint/paths.h"
#include "operators/join.h"
#include "query/diagnosis.h"
#include "rewrite/spreading.h"
#include "versions/open_version.h"

namespace statekeep::rewriting {

PartitionWriter::PartitionWriter(const RewritePlan& rewrite, const OperatorPlan& plan,
                                 const Location& target, int partition, std::uint64_t memory_bytes)
    : form_{rewrite.codec, plan.zip_version.value_or(1), plan.families,
            std::min(memory_bytes / plan.op.store_names().size(), 256 * mib)} {
  for (const std::string& store : plan.op.store_names()) {
    Output& output = outputs_.emplace_back();
    output.store = store;
    output.folder = {.files = {target.file_system},
                     .path = Paths(target.path).store(plan.id, partition, store),
                     .provider = plan.provider,
                     .merge_delimiter = rewrite.batch.offsets.merge_delimiter(),
                     .value_sizes = ValueSizes::as_written,
                     .row_checksums = target_checksums(plan)};
    output.file = {rewrite.numbering.last + 1, snapshot_kind(plan.provider),
                   rewrite.checkpoint_format == 2 ? random_uuid() : ""};
    output.builder = std::make_unique<engine::SnapshotBuilder>(output.folder, output.file, form_);
  }
}

void PartitionWriter::add(const Table& table, const Record& row) {
  Output& output = outputs_[table.store];
  output.builder->add(row);
  output.digest.add(row);
  if (!table.is_kept && on_imported) on_imported(table, row);
}

void require_reads_back(const std::string& path, const Digest& written,
                        const std::function<Digest()>& read) {
  Digest found;
  const auto damage = damage_in([&] { found = read(); });
  if (!damage && found == written) return;
  throw unsound_storage(path, "the file does not read back as it was written" +
                                  (damage ? ": " + damage->cause() : ""));
}

std::vector<std::string> PartitionWriter::finish() {
  std::vector<std::string> ids(outputs_.size());
  for (Output& output : outputs_) {
    output.builder->finish();
    output.builder.reset();
    require_reads_back(output.folder.path_of(output.file), output.digest, [&] {
      return digest_of(*open_snapshot(output.folder, output.file)->scan({}));
    });
    ids[stream_join::position_of(output.store) % ids.size()] = output.file.id;
  }
  return ids;
}

}  // namespace statekeep::rewriting
