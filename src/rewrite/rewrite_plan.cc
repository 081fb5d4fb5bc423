#include "rewrite/rewrite_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/wording.h"
#include "checkpoint/journal.h"
#include "checkpoint/paths.h"
#include "format/codec.h"

namespace statekeep::rewriting {
namespace {

Provider provider_of(Backend backend) {
  return backend == Backend::memory ? Provider::hdfs : Provider::rocksdb;
}

void check_ranges(const RewriteOptions& options) {
  const auto require = [](const std::string& name, std::optional<int> value, int most) {
    if (!value || (*value >= 1 && *value <= most)) return;
    throw request_error(condition::option_invalid, fmt::format("{} cannot be {}", name, *value),
                        fmt::format("give it a number from 1 to {}", most));
  };
  require(worded("<partitions>"), options.partitions, partitions_max);
  require(worded("<checkpoint_format>"), options.checkpoint_format, 2);
  require(worded("<zip_version>"), options.zip_version, 2);
}

OperatorPlan& chosen(std::vector<OperatorPlan>& plans, std::optional<std::int64_t> id) {
  if (!id && plans.size() == 1) return plans[0];
  std::vector<std::string> known;
  for (OperatorPlan& plan : plans) {
    if (plan.id == id) return plan;
    known.push_back(fmt::format("{} ({})", plan.id, plan.name));
  }
  if (known.empty()) throw refusal("the query has no stateful operator", "check the source's path");
  throw request_error(
      id ? condition::option_invalid : condition::option_required,
      id ? fmt::format("there is no operator {}", *id) : "the query has several stateful operators",
      (id ? "choose from " : worded("give <operator_id>, from ")) + join(known, ", "));
}

void require_keys(const OperatorPlan& plan) {
  for (const Table& table : plan.tables) {
    if (table.has_schema || !table.is_kept) continue;
    if (table.prefix.empty()) {
      throw refusal(fmt::format("the keys of operator {} cannot be told apart, because Spark wrote "
                                "no schema file before 3.1",
                                plan.op.id()),
                    "run one batch on a later Spark, which writes it",
                    Paths(plan.op.checkpoint()).schema(plan.op.id(), table.name));
    }
    throw refusal(fmt::format("operator {} still has the column family {}, which no schema file "
                              "describes",
                              plan.op.id(), excerpt(table.name)),
                  "have the query call deleteIfExists() on that variable for one batch");
  }
}

bool places_anew(const OperatorPlan& plan) {
  return std::ranges::any_of(plan.tables, &Table::import) ||
         std::ranges::any_of(plan.tables, &Table::changes_keys);
}

void choose_placement(OperatorPlan& plan, const Batch& after, bool becomes_strict) {
  std::optional<StoreSchema> before;
  std::optional<StoreSchema> now;
  if (const Table& first = plan.tables.front(); first.has_schema) {
    before = {first.from.encoding.key, first.from.encoding.value};
    now = {first.to.encoding.key, first.to.encoding.value};
  }
  const Operator& op = plan.op;
  plan.partitions_before = op.partitions(before, op.batch());
  // Without a schema or a row, nothing in the target would show that an operator is global.
  plan.partitions =
      !now && plan.is_reset ? op.shuffle_partitions(after) : op.partitions(now, after);
  const bool is_global = plan.kind().has_one_key || (now && now->key.children.empty());
  const bool moves = op.shuffle_partitions(after) != op.shuffle_partitions(op.batch());
  plan.places_keys = !is_global && (moves || (becomes_strict && !plan.kind().is_always_strict)) &&
                     std::ranges::any_of(plan.tables, &Table::is_kept);
  if (plan.places_keys || !plan.deletions.empty()) require_keys(plan);
  const bool needs_rule = plan.places_keys || places_anew(plan);
  if (needs_rule && !plan.kind().has_known_placement) {
    throw refusal(fmt::format("how operator {} ({}) places its keys is not known", op.id(),
                              excerpt(plan.name)),
                  worded("leave out <partitions> and <import>, or give it <reset_operator>"));
  }
}

void choose_provider(OperatorPlan& plan, const RewriteOptions& options) {
  plan.provider = options.provider ? provider_of(*options.provider)
                                   : plan.op.provider().value_or(Provider::hdfs);
  if (plan.provider == Provider::hdfs && has_column_families(plan.op)) {
    throw request_error(condition::families_unsupported,
                        fmt::format("operator {} ({}) keeps its state in column families, which "
                                    "the HDFS-backed provider does not have",
                                    plan.op.id(), plan.name),
                        "keep this query on RocksDB");
  }
  if (plan.provider == plan.op.provider()) return;
  for (Table& table : plan.tables) {
    table.to.encoding.is_wrapped = plan.provider == Provider::rocksdb;
    table.to.encoding.is_avro = false;
  }
}

void choose_format(RewritePlan& rewrite, const RewriteOptions& options) {
  const int before = rewrite.batch.commit.checkpoint_format;
  const bool uses_hdfs =
      std::ranges::count(rewrite.operators, Provider::hdfs, &OperatorPlan::provider) > 0;
  if (uses_hdfs && options.checkpoint_format == 2) {
    throw request_error(condition::ids_unsupported,
                        "the HDFS-backed provider has no checkpoint format 2",
                        worded("add <provider=rocksdb>"));
  }
  rewrite.checkpoint_format = options.checkpoint_format.value_or(uses_hdfs ? 1 : before);
  if (options.zip_version == 2 && rewrite.checkpoint_format == 1) {
    throw request_error(condition::option_conflict,
                        "no Spark reads zips of version 2 in checkpoint format 1",
                        worded("leave out <zip_version>"));
  }
  bool is_guessed = false;
  for (OperatorPlan& plan : rewrite.operators) {
    if (options.zip_version || rewrite.checkpoint_format == 1)
      plan.zip_version = options.zip_version.value_or(1);
    is_guessed = is_guessed || !plan.zip_version;
  }
  if (is_guessed) {
    rewrite.notes.emplace_back(worded(
        "These zips are for Spark 4.1 or later; for Spark 4.0, rewrite with <zip_version={}>.", 2));
  }
  if (rewrite.checkpoint_format == before) return;
  if (rewrite.batch.offsets.confs.contains(conf::checkpoint_format))
    rewrite.confs[conf::checkpoint_format] = std::to_string(rewrite.checkpoint_format);
  rewrite.notes.push_back(fmt::format("Start the query with {}={}.", conf::checkpoint_format,
                                      rewrite.checkpoint_format));
}

void choose_confs(RewritePlan& rewrite, const Checkpoint& source, const RewriteOptions& options) {
  const OffsetEntry& offsets = rewrite.batch.offsets;
  const std::string codec = offsets.conf_or(conf::codec, "lz4");
  if (!options.codec && !codec_named(codec)) {
    throw refusal("statekeep cannot write files of the codec " + excerpt(codec),
                  worded("add <codec=lz4>"), join_path(Paths(source).offsets(), rewrite.batch.id));
  }
  rewrite.codec = options.codec ? *options.codec : *codec_named(codec);
  if (options.codec) rewrite.confs[conf::codec] = codec_name(rewrite.codec);
  if (options.partitions) rewrite.confs[conf::partitions] = std::to_string(*options.partitions);
  if (!options.provider) return;
  const Provider provider = provider_of(*options.provider);
  if (provider == rewrite.batch.provider()) return;
  rewrite.confs[conf::provider] = provider_class(provider, rewrite.batch.vendor());
  const bool converts = std::ranges::any_of(
      rewrite.operators, [&](const OperatorPlan& plan) { return plan.op.provider() != provider; });
  if (converts && offsets.confs.contains(conf::encoding))
    rewrite.confs[conf::encoding] = "unsaferow";
}

void add_source_operators(RewritePlan& rewrite, const Checkpoint& source,
                          const RewriteOptions& options) {
  for (const std::int64_t id : operator_ids(source)) {
    const Operator op(source, rewrite.batch, id);
    const bool is_reset = std::ranges::count(options.reset_operators, id) > 0;
    if (op.never_ran() && !is_reset) {
      rewrite.notes.push_back(fmt::format(
          "Operator {} never ran, and is left out: the target is for the code from before it.",
          id));
    }
    if (!op.exists() && !(op.never_ran() && is_reset)) continue;
    rewrite.operators.push_back(plan_operator(op, is_reset));
  }
}

void add_operators(RewritePlan& rewrite, const Checkpoint& source, const RewriteOptions& options) {
  if (!options.migration) {
    add_source_operators(rewrite, source, options);
  } else if (options.reset_operators.empty() && options.deletions.empty()) {
    rewrite.operators = migrated_operators(source, rewrite.batch, *options.migration);
  } else {
    throw request_error(condition::option_conflict,
                        worded("a migration cannot go with <reset_operator> or <delete_keys>"),
                        "migrate first, and rewrite its target");
  }
  for (OperatorPlan& plan : rewrite.operators) choose_provider(plan, options);
  for (const std::int64_t id : options.reset_operators) chosen(rewrite.operators, id);
  for (const Import& import : options.imports)
    add_import(chosen(rewrite.operators, import.operator_id), import);
  for (const KeyDeletion& deletion : options.deletions)
    chosen(rewrite.operators, deletion.operator_id).deletions.push_back(&deletion.keys);
  for (OperatorPlan& plan : rewrite.operators) {
    add_derived_tables(plan);
    add_projections(plan);
  }
}

}  // namespace

Error refusal(std::string cause, std::string next_step, std::string file) {
  return request_error(condition::cannot_rewrite, std::move(cause), std::move(next_step),
                       std::move(file));
}

Error unsound_storage(std::string file, std::string cause) {
  return Error({ErrorKind::failure, std::string(condition::io_failed), std::move(file),
                std::move(cause), "check the health of that storage, and run the rewrite again"});
}

RewritePlan::RewritePlan(const Checkpoint& source, BatchId batch_id, const RewriteOptions& options)
    : batch(read_batch(source, batch_id)), numbering{batch_id} {
  check_ranges(options);
  require_known_formats(source, batch);
  if (const auto [journal, holder] = change_status(source); journal) {
    if (holder) throw lease_held_error(source.path(), *holder);
    throw damage_error(condition::unfinished_change, journal->path(source),
                       "a change to the source was interrupted",
                       "finish it with " + journal->finishing_command(source));
  }
  add_operators(*this, source, options);
  choose_format(*this, options);
  choose_confs(*this, source, options);

  Batch after = batch;
  if (options.partitions) after.offsets.partitions = options.partitions;
  // Without it, Spark may look for a key elsewhere than where its hash has put it.
  const bool becomes_strict = std::ranges::any_of(operators, [&](const OperatorPlan& plan) {
    return !has_strict_placement(plan.op) &&
           (plan.op.shuffle_partitions(after) != plan.op.shuffle_partitions(batch) ||
            places_anew(plan));
  });
  for (OperatorPlan& plan : operators) choose_placement(plan, after, becomes_strict);
  if (!becomes_strict) return;
  confs[conf::strict_distribution] = "true";
  notes.emplace_back(
      "The source did not use strict distribution. The target does, with every key where its hash "
      "says; Spark honours that from 3.3 on.");
}

}  // namespace statekeep::rewriting
