#include "rewrite/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "base/pages.h"
#include "base/task_group.h"
#include "base/text.h"
#include "base/uuid.h"
#include "base/wording.h"
#include "checkpoint/paths.h"
#include "operators/join.h"
#include "query/diagnosis.h"
#include "rewrite/gathering.h"
#include "rewrite/log_plan.h"
#include "rewrite/metadata_files.h"
#include "rewrite/source_account.h"
#include "rewrite/spreading.h"
#include "rewrite/uncommitted_changes.h"

namespace statekeep::rewriting {
namespace {

constexpr std::uint64_t thread_bytes_min = 16 * mib;

std::uint64_t budget_of(const RewriteOptions& options) {
  const std::uint64_t bytes = options.memory_bytes.value_or(MemoryBudget::of_process().limit());
  if (bytes >= thread_bytes_min) return bytes;
  throw request_error(condition::option_invalid, worded("<memory> is too small"),
                      "give it 16m or more");
}

template <class Item>
std::vector<Item> share_of(const std::vector<Item>& all, Share share) {
  std::vector<Item> own;
  for (auto i = static_cast<std::size_t>(share.part); i < all.size();
       i += static_cast<std::size_t>(share.parts))
    own.push_back(all[i]);
  return own;
}

bool has_replaced_rows(const OperatorPlan& plan, const Outcome& spread) {
  const auto done = spread.operators.find(plan.id);
  return plan.has_comparable_imports() &&
         (done == spread.operators.end() || !done->second.lacks_replaced_rows);
}

void add_location_note(const OperatorPlan& plan, const Location& target,
                       std::vector<std::string>& notes) {
  if (!plan.op.metadata() || storage_root(target.path).empty()) return;
  for (const StoreMetadata& store : plan.op.metadata()->stores) {
    if (store.schema_paths.empty()) continue;
    const std::string note = "The query's checkpointLocation must be spelled " +
                             uri_in_place_of(store.schema_paths.back(), target.path) +
                             ", since the checkpoint names its schema files by that URI.";
    if (std::ranges::count(notes, note) == 0) notes.push_back(note);
  }
}

// A partition, or one file of an import.
struct Piece {
  const OperatorPlan* plan = nullptr;
  int number = 0;
  const Table* table = nullptr;
  InputSource source;
};

}  // namespace

Ticket new_ticket(const Checkpoint& source, const RewriteOptions& options) {
  if (options.batch_id.value_or(0) < 0) {
    throw request_error(condition::option_negative, worded("<batch_id> cannot be negative"),
                        "give it 0 or more");
  }
  return {read_batch(source, options.batch_id).id, random_uuid()};
}

Job::Job(const Checkpoint& source, const Location& target, RewriteOptions options,
         const Ticket& ticket)
    : source_(source),
      target_(target, ticket.token, source),
      options_(std::move(options)),
      rewrite_(source, ticket.batch_id, options_),
      memory_bytes_(budget_of(options_)),
      threads_(static_cast<int>(std::min(static_cast<std::uint64_t>(thread_count(options_.threads)),
                                         memory_bytes_ / thread_bytes_min))) {}

void Job::load_keys() {
  for (const OperatorPlan& plan : rewrite_.operators) {
    if (!plan.deletions.empty()) keys_.try_emplace(plan.id, plan, options_.storage);
  }
}

std::vector<std::string> Job::begin() {
  std::vector<std::string> notes = rewrite_.notes;
  const LogPlan logs = plan_logs(source_, rewrite_, options_, notes);
  rewrite_.numbering = logs.numbering;
  read_query_metadata(source_);
  target_.check(source_, options_);
  const BatchId next = rewrite_.batch.id + 1;
  // A batch that is left out as a repartition is looked at too, since its count may be an edit.
  const bool has_begun = !logs.goes_back && read_offset_entry(source_, next).has_value();
  account_for_source(source_, rewrite_, has_begun ? next : rewrite_.batch.id, logs.goes_back,
                     notes);
  choice_ = {Carried::nothing, logs.numbering};
  if (logs.numbering.has_pending) choice_->carried = form_of_empty_batch(rewrite_);
  if (has_begun && logs.offsets.contains(next))
    choice_->carried = choose_carried(source_, rewrite_, options_, notes);
  load_keys();
  for (const OperatorPlan& plan : rewrite_.operators) {
    for (const Table& table : plan.tables) {
      if (table.import == nullptr || table.import->rows.file.empty()) continue;
      check_columns(plan, table, sources_of(table.import->rows, options_.storage).front());
    }
  }
  target_.claim();
  record_choice(target_.shuffle(), *choice_);
  write_logs(source_, logs, target_.location(), notes);
  return notes;
}

Carried Job::take_choice() {
  if (!choice_) choice_ = recorded_choice(target_.shuffle());
  rewrite_.numbering = choice_->numbering;
  return choice_->carried;
}

// work(outcome, take) runs once on each thread, and take() gives it the next number, if any.
template <class Work>
Outcome Job::on_all_threads(std::size_t count, const Work& work) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  Outcome whole;
  int done = 0;
  TaskGroup tasks(Pool::cpu, threads_ == 1 ? 0 : threads_);
  tasks.for_each_index(static_cast<std::size_t>(threads_), [&](std::size_t /*thread*/) {
    bool has_piece = false;
    const auto take = [&]() -> std::optional<std::size_t> {
      throw_if_stopped(options_.stop);
      if (std::exchange(has_piece, true) && options_.on_progress) {
        const std::scoped_lock lock(mutex);
        options_.on_progress(++done, static_cast<int>(count));
      }
      const std::size_t number = next++;
      return number < count ? std::optional(number) : std::nullopt;
    };
    Outcome own;
    try {
      work(own, take);
    } catch (...) {
      next = count;
      throw;
    }
    const std::scoped_lock lock(mutex);
    whole.merge(own);
  });
  return whole;
}

Outcome Job::spread(Share share, RunStore& runs) {
  target_.require_ours();
  load_keys();
  const bool carries = take_choice() != Carried::nothing && !rewrite_.numbering.has_pending;
  std::vector<Piece> shared;
  std::vector<Piece> pieces;
  for (const OperatorPlan& plan : rewrite_.operators) {
    for (const Table& table : plan.tables) {
      if (table.import == nullptr) continue;
      int file = 0;
      for (const InputSource& source : sources_of(table.import->rows, options_.storage)) {
        if (source.stream != nullptr) pieces.push_back({&plan, share.part, &table, source});
        if (source.stream == nullptr) shared.push_back({&plan, file++, &table, source});
      }
    }
    for (int partition = 0; partition < plan.partitions_before; ++partition)
      shared.push_back({&plan, partition});
  }
  std::ranges::copy(share_of(shared, share), std::back_inserter(pieces));

  const std::uint64_t thread_bytes = memory_bytes_ / static_cast<std::uint64_t>(threads_);
  Outcome outcome = on_all_threads(pieces.size(), [&](Outcome& own, const auto& take) {
    Sorter sorter(runs, std::min(thread_bytes / 4, 256 * mib));
    while (const auto number = take()) {
      const Piece& piece = pieces[*number];
      const std::int64_t id = piece.plan->id;
      const KeySet* keys = keys_.contains(id) ? &keys_.at(id) : nullptr;
      if (keys != nullptr) own.operators[id].keys_found.resize(keys->size(), '0');
      const Spreader spreader{*piece.plan, keys, sorter, own.operators[id], options_.stop};
      if (piece.table == nullptr) {
        spreader.spread_partition(piece.number, thread_bytes / 2);
        if (carries)
          spreader.spread_uncommitted(piece.number, thread_bytes / 2, options_.accept_sink_effects);
      } else {
        spreader.spread_import(*piece.table, piece.source, static_cast<std::size_t>(piece.number));
      }
    }
    sorter.flush();
  });
  outcome.bytes_spilled = runs.bytes_spilled;
  for (const Run& run : runs.runs) outcome.runs.push_back(run.path);
  return outcome;
}

Outcome Job::gather(Share share, const std::vector<Run>& runs, const Outcome& spread) {
  target_.require_ours();
  const Carried form = take_choice();
  std::vector<Piece> all;
  for (const OperatorPlan& plan : rewrite_.operators) {
    for (int partition = 0; partition < plan.partitions; ++partition)
      all.push_back({&plan, partition});
  }
  const std::vector<Piece> pieces = share_of(all, share);
  const std::uint64_t thread_bytes = memory_bytes_ / static_cast<std::uint64_t>(threads_);
  return on_all_threads(pieces.size(), [&](Outcome& own, const auto& take) {
    while (const auto number = take()) {
      const OperatorPlan& plan = *pieces[*number].plan;
      const int partition = pieces[*number].number;
      PartitionWriter out(rewrite_, plan, target_.location(), partition, thread_bytes / 4);
      std::optional<UncommittedChanges> changes;
      if (form != Carried::nothing && !rewrite_.numbering.has_pending) {
        changes.emplace(plan, partition, runs, thread_bytes / 8, has_replaced_rows(plan, spread));
        out.on_imported = [&](const Table& table, const Record& row) {
          changes->note_imported(table, row);
        };
      }
      SortedRows rows(plan, runs, bucket_of(plan, partition), thread_bytes / 8);
      rewriting::gather(plan, rows, out, options_);
      target_.require_ours();
      Outcome::OfOperator& done = own.operators[plan.id];
      done.written[partition] = out.finish();
      if (form == Carried::nothing) continue;
      UncommittedWriter next(out, form, target_.shuffle().path);
      if (changes) done.overridden += changes->write_to(next);
      target_.require_ours();
      next.finish();
    }
  });
}

std::string Job::spread_shared(Share share) {
  RunStore runs(0, target_.shuffle());
  return format_outcome(spread(share, runs));
}

std::string Job::gather_shared(Share share, const std::vector<std::string>& spread) {
  std::vector<Run> runs;
  const Outcome whole = merged_outcomes(spread);
  runs.reserve(whole.runs.size());
  for (const std::string& path : whole.runs)
    runs.emplace_back(target_.location().file_system->open(path), path);
  return format_outcome(gather(share, runs, whole));
}

RewriteReport Job::run() {
  try {
    const Pages::Recycling recycling;
    std::vector<std::string> notes = begin();
    RunStore runs(memory_bytes_ / 4, std::nullopt);
    Outcome outcome = spread({}, runs);
    outcome.merge(gather({}, runs.runs, outcome));
    return finish(outcome, std::move(notes));
  } catch (...) {
    abandon();
    throw;
  }
}

void Job::add_notes(const OperatorPlan& plan, const Outcome::OfOperator& done,
                    std::vector<std::string>& notes) {
  if (done.imported == 0 && std::ranges::any_of(plan.tables, &Table::import)) {
    notes.push_back(fmt::format(
        "No row was imported into operator {}, so what the import replaces is now empty.",
        plan.id));
  }
  const bool takes_changes = plan.has_comparable_imports() && !done.lacks_replaced_rows;
  if (take_choice() != Carried::nothing && !rewrite_.numbering.has_pending &&
      std::ranges::any_of(plan.tables, &Table::import) && (!takes_changes || done.overridden > 0)) {
    notes.push_back(fmt::format(
        "If the sink has batch {}, Spark skips it, and the imported rows of operator {} stand "
        "without that batch's changes{}.",
        rewrite_.batch.id + 1, plan.id,
        takes_changes
            ? " to the " + counted(done.overridden, "key") + " that the import changed too"
            : ""));
  }
  constexpr std::size_t shown_max = 5;
  std::vector<std::string> missed;
  for (std::size_t key = 0; key < done.keys_found.size() && missed.size() < shown_max; ++key) {
    if (done.keys_found[key] == '1') continue;
    load_keys();
    missed.push_back(keys_.at(plan.id).origin_of(key));
  }
  if (missed.empty()) return;
  notes.push_back(
      fmt::format("No state has the key in {}{}. Keys must match exactly, in blanks and case too.",
                  join(missed, ", "), missed.size() == shown_max ? ", and perhaps more" : ""));
}

RewriteReport Job::finish(const Outcome& outcome, std::vector<std::string> notes) {
  target_.require_ours();
  take_choice();
  const Location& target = target_.location();
  RewriteReport report{target.path, rewrite_.batch.id, {}, outcome.bytes_spilled, std::move(notes)};
  VerifyOptions checking{.depth = Depth::quick, .threads = threads_, .stop = options_.stop};
  for (const OperatorPlan& plan : rewrite_.operators) {
    const auto done = outcome.operators.find(plan.id);
    if (done == outcome.operators.end() || std::ssize(done->second.written) != plan.partitions)
      throw misuse_error("a rewrite cannot finish before all of its partitions are written");
    const Outcome::OfOperator& op = done->second;
    report.operators.push_back({plan.id, plan.name, plan.partitions, op.kept, op.imported,
                                op.deleted, std::ranges::count(op.keys_found, '0')});
    add_notes(plan, op, report.notes);
    write_operator_files(plan, target, options_.partitions);
    add_location_note(plan, target, report.notes);
    // Only counts that are imported can disagree with their rows.
    const auto holds_counts = [](const Table& table) {
      return table.import != nullptr && stream_join::holds_counts(table.name);
    };
    if (std::ranges::any_of(plan.tables, holds_counts)) checking.depth = Depth::deep;
  }
  write_commit(source_, rewrite_, target, outcome);
  target_.release(read_query_metadata(source_), checking);
  return report;
}

}  // namespace statekeep::rewriting
