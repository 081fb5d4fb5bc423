#include "rewrite/metadata_files.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/wording.h"
#include "checkpoint/journal.h"
#include "checkpoint/paths.h"

namespace statekeep::rewriting {
namespace {

void write(const Location& target, const std::string& path, ByteView bytes) {
  write_metadata_file(*target.file_system, path, bytes, true);
}

void write_family_schemas(const OperatorPlan& plan, const Location& target, StoreMetadata& store) {
  const Checkpoint& source = plan.op.checkpoint();
  for (std::string& uri : store.schema_paths) {
    const std::string name(last_name(uri));
    const std::string from =
        join_path(Paths(source).family_schemas(plan.op.id(), store.name), name);
    std::string bytes = read_sound(source, from);
    if (std::ranges::any_of(plan.tables, [](const Table& t) { return t.new_schema.has_value(); })) {
      auto families = parse_file({from}, [&] { return parse_family_schemas(bytes); });
      for (FamilySchema& family : families) {
        const Table* table = plan.table_named(family.name);
        if (table == nullptr || !table->new_schema) continue;
        family.key_json = table->new_schema->key_json;
        family.value_json = table->new_schema->value_json;
      }
      bytes = format_family_schemas(families);
    }
    const std::string to = join_path(Paths(target.path).family_schemas(plan.id, store.name), name);
    write(target, to, bytes);
    uri = uri_in_place_of(uri, to);
  }
}

}  // namespace

std::string read_sound(const Checkpoint& source, const std::string& path,
                       std::optional<LogKind> kind) {
  return read_checked(*source.file_system(), path,
                      "see what can be done with " + wording().call("verify", source.path(), {}),
                      kind);
}

std::string read_query_metadata(const Checkpoint& source) {
  const std::string path = Paths(source).query_metadata();
  std::string text = read_sound(source, path, LogKind::query_id);
  parse_file({path}, [&] { return parse_query_id(text); });
  return text;
}

void write_operator_files(const OperatorPlan& plan, const Location& target,
                          std::optional<int> partitions) {
  const Operator& op = plan.op;
  const Paths from(op.checkpoint());
  const Paths to(target.path);
  for (const Table& table : plan.tables) {
    if (!table.has_schema || has_column_families(op)) continue;
    write(target, to.schema(plan.id, table.name),
          table.new_schema ? format_schema_file(*table.new_schema)
                           : read_sound(op.checkpoint(), from.schema(op.id(), table.name)));
  }
  if (!plan.metadata) return;
  OperatorMetadata metadata = *plan.metadata;
  for (StoreMetadata& store : metadata.stores) {
    store.partitions = partitions.value_or(op.shuffle_partitions(op.batch()));
    if (plan.kind().scans_by_prefix)
      store.prefix_columns = static_cast<int>(plan.tables.front().to.encoding.prefix_columns);
    write_family_schemas(plan, target, store);
  }
  std::string path = to.operator_metadata_v1(plan.id);
  for (const BatchId first :
       numbered_files(*op.checkpoint().file_system(), from.operator_metadata_v2(op.id()))) {
    if (first <= op.batch().id) path = join_path(to.operator_metadata_v2(plan.id), first);
  }
  write(target, path, format_operator_metadata(plan.id, metadata));
}

void write_commit(const Checkpoint& source, const RewritePlan& rewrite, const Location& target,
                  const Outcome& outcome) {
  const Batch& batch = rewrite.batch;
  CommitEntry commit = batch.commit;
  commit.checkpoint_format = rewrite.checkpoint_format;
  commit.state_ids.clear();
  for (const auto& [id, op] : outcome.operators) {
    for (const auto& [partition, ids] : op.written) commit.state_ids[id].push_back(ids);
  }
  const std::string old = join_path(Paths(source).commits(), batch.id);
  const bool has_ids = commit.checkpoint_format == 2 || batch.commit.checkpoint_format == 2;
  write(target, join_path(Paths(target.path).commits(), rewrite.numbering.last),
        has_ids || !source.file_system()->exists(old) ? format_commit_entry(commit)
                                                      : read_sound(source, old, LogKind::commits));
}

}  // namespace statekeep::rewriting
