// Spark starts from its newest offsets, and needs the ones before them. If its newest commit is of
// that batch it plans the next one, and otherwise it runs that batch again.

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "io/companions.h"
#include "query/restart_rules.h"

namespace statekeep {
namespace {

using BadLastCommit = ForecastOptions::BadLastCommit;

class BatchLogJudge {
 public:
  BatchLogJudge(const QueryFiles& files, const ForecastOptions& options, Forecast& forecast)
      : files_(files),
        paths_(files.paths),
        options_(options),
        forecast_(forecast),
        offset_faults_(files.offsets.faults),
        commits_(files.commits.entries) {
    forecast_.offsets = files.offsets.entries;
  }

  void run() {
    if (files_.offsets.ids.empty() && files_.state().newest > 0) {
      report_lost_logs();
      return;
    }
    find_cut_entries();
    if (!files_.offsets.ids.empty() || !files_.commits.ids.empty()) judge_entries();
    report_orphan_checksums(paths_.offsets(), files_.offsets.orphan_checksums);
    report_orphan_checksums(paths_.commits(), files_.commits.orphan_checksums);
    if (forecast_.committed) return;
    add(warning(FindingKind::no_commit, paths_.commits(),
                "the query has committed no batch, so it has no state yet", "none needed"));
  }

 private:
  Diagnosis& add(Diagnosis found) { return forecast_.diagnoses.emplace_back(std::move(found)); }

  void report_lost_logs() {
    const BatchId newest = files_.state().newest - 1;
    const Error error = damage_error(
        condition::logs_lost, paths_.offsets(),
        fmt::format("the offset log is gone, and there is state up to batch {}. Do not start the "
                    "query here: Spark before 4.1 begins anew, and overwrites that state",
                    newest),
        "restore offsets/ and commits/ from a backup, or move the state to a new checkpoint");
    add(damage(FindingKind::later_state, error, Restart::unsafely, RepairAction::by_hand));
    forecast_.logs_are_lost = true;
  }

  std::size_t source_count(BatchId id) const {
    const auto found = forecast_.offsets.find(id);
    return found == forecast_.offsets.end() ? 0 : found->second.sources.size();
  }

  // An entry that is cut at the end of a line looks like one whose source was dropped. To drop one,
  // people edit two entries, since Spark reads two. Version 2 lets the query itself drop a source.
  void find_cut_entries() {
    std::vector<BatchId> cut;
    for (const auto& [id, entry] : forecast_.offsets) {
      const std::size_t count = entry.sources.size();
      if (entry.version == 1 && count < source_count(id - 1) && count != source_count(id + 1))
        cut.push_back(id);
    }
    for (const BatchId id : cut) {
      const Malformed fault(
          "the file is cut short: it lacks a source's offset. To drop that source on purpose, take "
          "its line out of the entry before too");
      offset_faults_.insert_or_assign(
          id,
          MetadataFault{
              FindingKind::damaged,
              blamed({join_path(paths_.offsets(), id), condition::offsets_unavailable}, fault)});
      forecast_.offsets.erase(id);
    }
  }

  BatchId first_retained() const {
    const auto& offsets = files_.offsets.oldest;
    const auto& commits = files_.commits.oldest;
    if (!offsets || !commits) return offsets.value_or(commits.value_or(last_));
    const auto [low, high] = std::minmax(*offsets, *commits);
    return high - low <= purge_lag_max ? high : low;
  }

  // That option writes the entries of only some batches, the same ones in both logs. Spark refuses
  // it for a query with state.
  bool tracks_progress_asynchronously() const {
    const std::set<BatchId>& ids = files_.offsets.ids;
    if (ids.empty() || *ids.rbegin() - *ids.begin() < std::ssize(ids)) return false;
    const auto has_offsets = [&](BatchId id) { return id < *ids.begin() || ids.contains(id); };
    return std::ranges::all_of(files_.commits.ids, has_offsets) && files_.state().newest == 0;
  }

  // Spark 2.1 froze no settings either.
  bool predates_commit_log() const {
    return files_.commits.ids.empty() && !forecast_.offsets.empty() &&
           forecast_.offsets.rbegin()->second.confs.empty();
  }

  void judge_entries() {
    const BatchId last_begun = files_.offsets.newest();
    is_asynchronous_ = tracks_progress_asynchronously();
    last_ = std::max(batch_before(last_begun), files_.commits.newest());
    if (last_ == last_begun && options_.bad_last_commit == BadLastCommit::rerun)
      rerun_if_last_commit_is_bad();
    if (last_ < last_begun) judge_uncommitted_offsets(last_begun);
    if (last_ < 0) return;

    const BatchId first = std::min(first_retained(), last_);
    forecast_.committed = {first, last_};
    BatchId next = are_offsets_needed(last_ - 1) && last_ > 0 ? std::min(first, last_ - 1) : first;
    std::set<BatchId> ids = files_.commits.ids;
    ids.insert(files_.offsets.ids.begin(), files_.offsets.ids.end());
    ids.insert(last_);
    for (const BatchId id : ids) {
      if (id < next || id > last_) continue;
      if (id > next && !is_asynchronous_) report_hole({next, id - 1}, paths_.offsets());
      judge_batch(id, id >= first);
      next = id + 1;
    }
    join_holes();
    judge_last_two(last_begun);
    for (const auto& [id, batch] : forecast_.batches) {
      if (has_offsets_to_start_after(id)) forecast_.startable.insert(id);
    }
    add_conditions(last_begun);
  }

  BatchId batch_before(BatchId id) const {
    const auto own = files_.offsets.ids.lower_bound(id);
    return is_asynchronous_ && own != files_.offsets.ids.begin() ? *std::prev(own) : id - 1;
  }

  // A rewind adds empty batches, whose offsets Spark then reads, unless the sink goes back too.
  bool has_offsets_to_start_after(BatchId id) const {
    const auto& sink = files_.sink;
    const bool is_padded = sink && sink->last_batch()
                               ? !sink->can_go_back_to(id) && sink->last_batch() > id
                               : id < files_.offsets.newest();
    return id == 0 || is_padded || options_.is_padded || (id == last_ && forecast_.pending) ||
           forecast_.offsets.contains(batch_before(id));
  }

  void add_conditions(BatchId last_begun) {
    std::vector<RestartCondition>& conditions = forecast_.conditions;
    if (is_asynchronous_ && batch_before(last_begun) != last_begun - 1) {
      conditions.push_back({"async_progress",
                            "only if it is started with asyncProgressTrackingEnabled, as the gaps "
                            "in its logs show that it was"});
    }
    if (forecast_.pending && forecast_.newest().commit.checkpoint_format == 2 && !files_.sink) {
      conditions.push_back(
          {"uncommitted_batch",
           fmt::format("only if no file or Delta sink has the uncommitted batch {}, since Spark "
                       "cannot skip a batch in checkpoint format 2",
                       *forecast_.pending)});
    }
  }

  void judge_last_two(BatchId last_begun) {
    const auto& offsets = forecast_.offsets;
    if (!offsets.contains(last_begun) || !offsets.contains(last_begun - 1) || options_.is_padded)
      return;
    const OffsetEntry& before = offsets.at(last_begun - 1);
    const OffsetEntry& after = offsets.at(last_begun);
    if (after.version == 1 && before.sources.size() < after.sources.size()) {
      const Error error = damage_error(
          condition::offsets_unavailable, join_path(paths_.offsets(), last_begun - 1),
          fmt::format(
              "this entry has {}, and the next has {}. Spark needs the query's number in both",
              counted(std::ssize(before.sources), "source"), after.sources.size()),
          "if the new source is the query's last, add it to the earlier entries too");
      add(damage(FindingKind::source_count, error, Restart::no, RepairAction::by_hand)).remedy = {
          Remedy::Command::offsets, {{"add_source", std::ssize(before.sources)}}};
    }
    if (!forecast_.pending || !before.partitions || !after.partitions ||
        before.partitions == after.partitions)
      return;
    const Error error = damage_error(
        condition::unfinished_change, join_path(paths_.offsets(), last_begun),
        fmt::format("a repartition from {} to {} partitions was begun and not committed",
                    *before.partitions, *after.partitions),
        "run Spark's repartition again with the same count, or give it up");
    add(damage(FindingKind::unfinished_change, error, Restart::no, RepairAction::by_hand)).remedy =
        rewind_to(last_);
  }

  // Without its commit the batch runs again, to the same offsets, as after any crash.
  void rerun_if_last_commit_is_bad() {
    if (commits_.contains(last_) || !files_.commits.faults.contains(last_) ||
        !forecast_.offsets.contains(last_) || files_.horizon)
      return;
    Diagnosis& found =
        add(files_.commits.faults.at(last_).diagnosis(true, RepairAction::set_aside));
    found.cause +=
        fmt::format("; without this file, Spark runs batch {} again on the same input", last_);
    found.batches = {{last_, last_}};
    forecast_.reruns_last_commit = true;
    last_ = batch_before(last_);
  }

  // Without these offsets Spark chooses the batch's input anew, which is only safe if no sink has
  // seen the batch. A query without state leaves no trace of that.
  void judge_uncommitted_offsets(BatchId id) {
    if (forecast_.offsets.contains(id)) forecast_.pending = id;
    const auto fault = offset_faults_.find(id);
    if (fault == offset_faults_.end()) return;
    const Version newest_state = files_.state().newest;
    const bool may_have_run = newest_state > id || (newest_state == 0 && last_ >= 0) ||
                              (files_.sink && files_.sink->last_batch() >= id);
    Diagnosis& found = add(
        fault->second.diagnosis(true, may_have_run ? RepairAction::lost : RepairAction::set_aside));
    found.batches = {{id, id}};
    if (found.action != RepairAction::lost || last_ >= 0) return;
    found.action = RepairAction::by_hand;
    found.advice =
        "restore it from a backup. No state is committed, so you can also start anew, after "
        "removing any output of batch 0 from the sink";
  }

  bool are_offsets_needed(BatchId id) const {
    return id == last_ || (id == batch_before(last_) && !forecast_.pending && !options_.is_padded);
  }

  void report_hole(BatchRange hole, const std::string& log) {
    const bool of_offsets = log == paths_.offsets();
    const bool is_needed = of_offsets ? are_offsets_needed(hole.last) : hole.last == last_;
    const Error error =
        damage_error(of_offsets ? condition::offsets_unavailable : condition::batch_unavailable,
                     join_path(log, hole.last), "", "");
    holes_.push_back(damage(FindingKind::missing, error, is_needed ? Restart::no : Restart::yes,
                            RepairAction::lost));
    holes_.back().batches = {hole};
  }

  // A lost folder is one cause, however many entries it had.
  void join_holes() {
    std::ranges::stable_sort(holes_, {}, &Diagnosis::condition);
    for (std::size_t i = 0; i < holes_.size(); ++i) {
      Diagnosis& hole = holes_[i];
      if (i + 1 < holes_.size() && holes_[i + 1].condition == hole.condition &&
          holes_[i + 1].action == hole.action &&
          holes_[i + 1].batches[0].first == hole.batches[0].last + 1) {
        holes_[i + 1].batches[0].first = hole.batches[0].first;
        holes_[i + 1].restart = std::max(holes_[i + 1].restart, hole.restart);
        continue;
      }
      hole.cause = fmt::format("the {} log has a hole: it lacks {}",
                               hole.condition == condition::batch_unavailable ? "commit" : "offset",
                               describe_batches(hole.batches));
      add(hole);
    }
  }

  // An entry that was purged after the listing is missing too.
  template <class Faults>
  Diagnosis* report_fault(const Faults& faults, BatchId id, bool is_needed) {
    const auto fault = faults.find(id);
    if (fault == faults.end() || fault->second.kind == FindingKind::missing) return nullptr;
    Diagnosis& found = add(fault->second.diagnosis(is_needed, RepairAction::lost));
    found.batches = {{id, id}};
    return &found;
  }

  void judge_batch(BatchId id, bool is_retained) {
    const bool has_offsets = forecast_.offsets.contains(id);
    if (report_fault(offset_faults_, id, are_offsets_needed(id)) == nullptr && !has_offsets)
      report_hole({id, id}, paths_.offsets());
    if (!is_retained) return;
    Diagnosis* bad_commit = report_fault(files_.commits.faults, id, id == files_.commits.newest());
    if (!commits_.contains(id)) replace_commit(id, bad_commit);
    if (has_offsets && commits_.contains(id))
      forecast_.batches[id] = {id, forecast_.offsets.at(id), commits_.at(id)};
  }

  // `found` is null if the commit is absent.
  void replace_commit(BatchId id, Diagnosis* found) {
    // The last commit's file shows that the batch was committed, but its watermark is gone.
    const bool keeps_own_watermark =
        is_asynchronous_ || (id == last_ && options_.bad_last_commit == BadLastCommit::rebuild);
    const auto next = forecast_.offsets.find(keeps_own_watermark ? id : id + 1);
    const bool can_rebuild = forecast_.offsets.contains(id) && next != forecast_.offsets.end() &&
                             commits_hold_only_a_watermark();
    if (can_rebuild) commits_[id] = {.next_watermark_ms = next->second.watermark_ms};
    if (found == nullptr) {
      if (can_rebuild && (is_asynchronous_ || predates_commit_log())) return;
      // One finding stands for a batch that both logs lack.
      if (!files_.offsets.ids.contains(id)) return;
      report_hole({id, id}, paths_.commits());
      found = &holes_.back();
      if (can_rebuild) found->restart = Restart::yes;  // Spark goes by the later offsets.
    }
    if (!can_rebuild) return;
    found->action = RepairAction::rebuild;
    forecast_.rebuilt_commits.push_back(id);
  }

  bool commits_hold_only_a_watermark() const {
    if (commits_.empty()) return !files_.state().has_ids;
    const CommitEntry& newest = commits_.rbegin()->second;
    return newest.checkpoint_format == 1 && !newest.sinks_json;
  }

  void report_orphan_checksums(const std::string& log, const std::vector<BatchId>& ids) {
    for (const BatchId id : ids) {
      const std::string path = hadoop_checksum_path(join_path(log, id));
      if (id > last_) add(orphan_checksum(path, fmt::format("batch {}", id)));
    }
  }

  const QueryFiles& files_;
  const Paths& paths_;
  const ForecastOptions& options_;
  Forecast& forecast_;
  std::map<BatchId, MetadataFault> offset_faults_;
  std::map<BatchId, CommitEntry> commits_;  ///< With those that can be rebuilt.
  std::vector<Diagnosis> holes_;
  bool is_asynchronous_ = false;
  BatchId last_ = -1;
};

}  // namespace

Diagnosis orphan_checksum(const std::string& path, const std::string& entry) {
  const Error error = damage_error(
      condition::concurrent_writer, path,
      "this checksum file has outlived its entry, and Spark fails when it writes " + entry, "");
  return damage(FindingKind::stray_file, error, Restart::no, RepairAction::set_aside);
}

void judge_batch_logs(const QueryFiles& files, const ForecastOptions& options, Forecast& forecast) {
  BatchLogJudge(files, options, forecast).run();
}

}  // namespace statekeep
