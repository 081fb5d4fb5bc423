#include "rewrite/uncommitted.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/task_group.h"
#include "base/wording.h"
#include "checkpoint/paths.h"
#include "versions/digest.h"
#include "versions/scans.h"

namespace statekeep::rewriting {
namespace {

Listing files_of_version(const StoreFolder& folder, Version version, int checkpoint_format) {
  Listing files = folder.list();
  std::erase_if(files, [&](const StateFile& file) {
    return file.version != version || file.id.empty() != (checkpoint_format == 1) ||
           (file.kind != change_kind(folder.provider) &&
            file.kind != snapshot_kind(folder.provider));
  });
  return files;
}

struct StoreFiles {
  StoreFolder folder;
  bool is_needed = false;  ///< The target keeps some of its rows.
  Listing files;
};

std::vector<StoreFiles> uncommitted_files(const Checkpoint& source, const RewritePlan& rewrite) {
  std::vector<StoreFiles> stores;
  for (const OperatorPlan& plan : rewrite.operators) {
    const std::vector<std::string>& names = plan.op.store_names();
    for (std::size_t store = 0; store < names.size(); ++store) {
      const bool is_needed = std::ranges::any_of(
          plan.tables, [&](const Table& table) { return table.store == store && table.is_kept; });
      for (int partition = 0; partition < plan.partitions_before; ++partition)
        stores.push_back({plan.op.folder(names[store], partition), is_needed});
    }
  }
  TaskGroup tasks(Pool::io, source.file_system()->concurrent_requests());
  tasks.for_each_index(stores.size(), [&](std::size_t i) {
    stores[i].files = files_of_version(stores[i].folder, rewrite.batch.version() + 1,
                                       rewrite.batch.commit.checkpoint_format);
  });
  return stores;
}

// Nothing names the release that wrote a checkpoint, but these all came after changelogs did.
bool is_of_spark_with_changelogs(const RewritePlan& rewrite) {
  const auto& confs = rewrite.batch.offsets.confs;
  return rewrite.batch.vendor() == Vendor::statekeep || confs.contains(conf::encoding) ||
         confs.contains("spark.sql.optimizer.pruneFiltersCanPruneStreamingSubplan");
}

bool needs_zips(const RewritePlan& rewrite, const std::vector<StoreFiles>& stores) {
  if (rewrite.operators.front().provider != Provider::rocksdb) return false;
  if (stores.front().folder.provider == Provider::hdfs)
    return rewrite.checkpoint_format == 1 && !is_of_spark_with_changelogs(rewrite);
  return std::ranges::none_of(stores, [](const StoreFiles& store) {
    return std::ranges::count(store.files, FileKind::changelog, &StateFile::kind) > 0;
  });
}

// A changed query may have begun with that very batch.
const OperatorPlan* operator_with_new_schema(const RewritePlan& rewrite) {
  Batch next = rewrite.batch;
  ++next.id;
  for (const OperatorPlan& plan : rewrite.operators) {
    if (plan.is_reset || !has_column_families(plan.op)) continue;
    const Operator later(plan.op.checkpoint(), next, plan.op.id());
    if (later.metadata().value().stores.front().schema_paths !=
        plan.op.metadata().value().stores.front().schema_paths)
      return &plan;
  }
  return nullptr;
}

std::string record_path(const Location& shuffle) { return join_path(shuffle.path, "uncommitted"); }

}  // namespace

Carried choose_carried(const Checkpoint& source, const RewritePlan& rewrite,
                       const RewriteOptions& options, std::vector<std::string>& notes) {
  const BatchId id = rewrite.batch.id + 1;
  const std::vector<StoreFiles> stores = uncommitted_files(source, rewrite);
  if (std::ranges::all_of(stores, &Listing::empty, &StoreFiles::files)) {
    // Nothing shows whether the sink has the batch, and then new operators need its version.
    const bool has_only_new = std::ranges::all_of(rewrite.operators, &OperatorPlan::is_new);
    return has_only_new ? form_of_empty_batch(rewrite) : Carried::nothing;
  }

  // A sink takes a batch only after all of its tasks have committed their state.
  const auto lacking = std::ranges::find_if(
      stores, [](const StoreFiles& store) { return store.is_needed && store.files.empty(); });
  if (lacking != stores.end()) {
    notes.push_back(
        fmt::format("Batch {} did not finish: {} has no state of it. Its other state files are "
                    "left out, and Spark runs it again.",
                    id, lacking->folder.path));
    return Carried::nothing;
  }
  if (options.migration && !options.imports.empty() && !options.accept_sink_effects) {
    throw request_error(
        condition::sink_effects,
        fmt::format("batch {} is not committed, and a transform sees only committed state. A sink "
                    "that has that batch would make Spark skip it, and its changes would be lost",
                    id),
        worded("let the old query commit that batch; or, if the sink does not have it, add "
               "<accept_sink_effects=true>"));
  }
  if (const OperatorPlan* changed = operator_with_new_schema(rewrite)) {
    const std::string cause = fmt::format(
        "batch {} is not committed, and gave operator {} another schema, so its state cannot be "
        "carried over",
        id, changed->op.id());
    if (!options.accept_sink_effects) {
      throw request_error(condition::sink_effects, cause,
                          worded("let the query commit that batch; or, if the sink does not have "
                                 "it, add <accept_sink_effects=true>"),
                          Paths(source).operator_metadata_v2(changed->op.id()));
    }
    notes.push_back("Note that " + cause + ". If the sink has that batch, the query will fail.");
    return Carried::nothing;
  }

  notes.push_back(fmt::format(
      "Batch {} is not committed. Its state is carried over, for a sink that already has it.", id));
  if (rewrite.checkpoint_format == 2) notes.push_back(warning_for_format_2(id));
  if (!needs_zips(rewrite, stores)) return Carried::change_files;
  notes.push_back(fmt::format(
      "Leave changelog checkpointing off until batch {} is committed, so that Spark replaces "
      "that state if it runs the batch again.",
      id));
  return Carried::zips;
}

// Spark gives the same state if it does run the batch, so a zip that it keeps does no harm.
Carried form_of_empty_batch(const RewritePlan& rewrite) {
  if (rewrite.operators.empty() || rewrite.checkpoint_format == 2) return Carried::nothing;
  return rewrite.operators.front().provider == Provider::rocksdb &&
                 !is_of_spark_with_changelogs(rewrite)
             ? Carried::zips
             : Carried::change_files;
}

void record_choice(const Location& shuffle, const Choice& choice) {
  const Json json = Json::object({{"carried", static_cast<int>(choice.carried)},
                                  {"last", choice.numbering.last},
                                  {"hasPending", choice.numbering.has_pending}});
  write_metadata_file(*shuffle.file_system, record_path(shuffle), json.dump(), true);
}

Choice recorded_choice(const Location& shuffle) {
  try {
    const Json json =
        Json::parse(read_metadata_file(*shuffle.file_system, record_path(shuffle)).value_or(""));
    for (const Carried each : {Carried::nothing, Carried::change_files, Carried::zips}) {
      if (json.at("carried").integer() == static_cast<int>(each))
        return {each, {json.at("last").integer(), json.at("hasPending").boolean()}};
    }
    throw Malformed("the form is unknown");
  } catch (const Malformed&) {
    throw unsound_storage(record_path(shuffle), "the file is not as the rewrite wrote it");
  }
}

VersionId uncommitted_version(const StoreFolder& folder, const Batch& committed,
                              bool may_be_guessed) {
  const Version version = committed.version() + 1;
  if (committed.commit.checkpoint_format == 1) return {version};
  std::map<std::string, StateFile> attempts;
  for (const StateFile& file : files_of_version(folder, version, 2))
    attempts.emplace(file.id, file);
  if (attempts.empty()) throw folder.missing({version, change_kind(folder.provider)});
  if (attempts.size() == 1) return {version, attempts.begin()->first};

  const auto& [newest, file] = *std::ranges::max_element(attempts, {}, [&](const auto& attempt) {
    return folder.file_system().modified_at(folder.path_of(attempt.second));
  });
  if (may_be_guessed) return {version, newest};
  const auto rows_of = [&](const std::string& id) {
    return digest_of(*scan_state(open_version(folder, {version, id}), folder.merge_delimiter));
  };
  const Digest rows = rows_of(newest);
  for (const auto& [id, other] : attempts) {
    if (id == newest || rows_of(id) == rows) continue;
    throw request_error(
        condition::sink_effects,
        fmt::format("batch {} is not committed, and this attempt at it has other state than {}; "
                    "nothing shows which one a sink may have",
                    version - 1, file_name(other)),
        worded("add <accept_sink_effects=true> to take each store's newest attempt, which does no "
               "harm if the sink does not have that batch"),
        folder.path_of(file));
  }
  return {version, newest};
}

}  // namespace statekeep::rewriting
