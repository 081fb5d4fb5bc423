// Takes from backups the files that a checkpoint has lost, where they are shown to be the same.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "backup/destination.h"
#include "base/text.h"
#include "io/checked_file.h"
#include "io/companions.h"
#include "repair/repair.h"

namespace statekeep {
namespace {

using backups::Destination;
using backups::Files;
using backups::Manifest;
using backups::Object;

bool is_unsolved(const Diagnosis& found) {
  return found.is_damage &&
         (found.action == RepairAction::lost || found.action == RepairAction::by_hand ||
          found.action == RepairAction::net_changes);
}

// Less is better.
auto damage_in_total(const Survey& survey) {
  return std::pair(-std::ssize(survey.repairable),
                   std::ranges::count_if(survey.found, is_unsolved));
}

// What one backup can give to a checkpoint.
class Lender {
 public:
  Lender(const Checkpoint& checkpoint, const Destination& destination, const Manifest& manifest)
      : checkpoint_(checkpoint),
        file_system_(*checkpoint.file_system()),
        destination_(destination),
        manifest_(manifest),
        is_unerased_(backups::last_erasure_ms(checkpoint) == manifest.last_erasure_ms),
        is_same_run_(is_unerased_ && has_same_batch()) {}

  // The backup's files that the findings may be about, with the proof for each.
  std::map<std::string, std::string> offer(const Survey& survey) const {
    std::set<std::string> blamed;
    std::set<std::string> folders;
    for (const Diagnosis& found : survey.found) {
      if (!is_unsolved(found)) continue;
      blamed.insert(found.file);
      folders.insert(join_path(found.file, ""));
      // A finding names only the first of the files that a store or a source's log lacks.
      const std::string folder = parent_path(found.file);
      if (folder.starts_with(Paths(checkpoint_).state()) ||
          folder.starts_with(Paths(checkpoint_).sources()))
        folders.insert(join_path(folder, ""));
    }
    std::map<std::string, std::string> offered;
    for (const auto& [name, object] : manifest_.files) {
      const std::string path = join_path(checkpoint_.path(), name);
      const auto is_inside = [&](const std::string& folder) { return path.starts_with(folder); };
      const bool is_wanted = blamed.contains(path) || (std::ranges::any_of(folders, is_inside) &&
                                                       !file_system_.exists(path));
      if (!is_wanted || owner_of(last_name(path))) continue;
      if (const char* proof = proof_for(survey, name, object)) offered[name] = proof;
    }
    return offered;
  }

  // What the backup shows to be lost, though the checkpoint alone looks sound. Empty if nothing.
  std::string unseen_loss(const Survey& survey) const {
    const Paths paths(checkpoint_);
    if (survey.committed && survey.committed->last < manifest_.info.batch_id &&
        std::ranges::count(survey.found, FindingKind::later_state, &Diagnosis::kind) > 0)
      return join_path(paths.commits(), manifest_.info.batch_id);
    for (const std::string& id : manifest_.folders_in("state")) {
      const std::string folder = join_path(paths.state(), id);
      if (is_same_run_ && survey.checkpoint.file_system()->list(folder).empty()) return folder;
    }
    return {};
  }

 private:
  bool has(const std::string& name) const {
    auto file = file_system_.open(join_path(checkpoint_.path(), name));
    const auto copied = manifest_.files.find(name);
    return file && copied != manifest_.files.end() &&
           backups::object_of(std::move(file)) == copied->second;
  }

  // A rerun, a rewind or a rewrite would have written the commit again.
  bool has_same_batch() const {
    const BatchId batch = manifest_.info.batch_id;
    return manifest_.commit_written_ms &&
           backups::commit_written_ms(checkpoint_, batch) == manifest_.commit_written_ms &&
           has(join_path("commits", batch)) && has(join_path("offsets", batch));
  }

  // A source's log may have run ahead of the batch, and Spark writes schemas over.
  bool is_settled(const Survey& survey, const std::string& name) const {
    if (name.starts_with("state/")) return name.find("/_metadata/") == std::string::npos;
    if (!name.starts_with("sources/")) return name == "metadata";
    const auto batch = survey.forecast.offsets.find(manifest_.info.batch_id);
    const auto entry = parse_index(last_name(name).substr(0, last_name(name).find('.')));
    if (batch == survey.forecast.offsets.end() || !entry) return false;
    return std::ranges::any_of(batch->second.sources, [&](const SourceOffset& line) {
      const auto folder = survey.forecast.source_folders.find(line.source);
      return folder != survey.forecast.source_folders.end() &&
             parent_path(name) == join_path("sources", folder->second) &&
             *entry <= file_log_offset(line).value_or(0);
    });
  }

  const char* proof_for(const Survey& survey, const std::string& name, const Object& object) const {
    if (has(name) || destination_.fault_of(object, Depth::files)) return nullptr;
    const std::shared_ptr file = destination_.file_system().open(destination_.path_of(object));
    if (!file) return nullptr;
    const ChecksumResults sums =
        CheckedFile(file_system_, join_path(checkpoint_.path(), name), file, true).check();
    using Said = ChecksumResult::Verdict;
    if (sums.sidecar.verdict == Said::disagrees || sums.hadoop.verdict == Said::disagrees)
      return nullptr;
    if (sums.sidecar.agrees() || sums.hadoop.agrees()) return "its checksum file matches";
    const auto state_file = parse_file_name(last_name(name));
    if (is_unerased_ &&
        (is_stored_sst_name(last_name(name)) || (state_file && !state_file->id.empty())))
      return "its name is never used again";
    return is_same_run_ && is_settled(survey, name)
               ? "the backup's batch has not been written since"
               : nullptr;
  }

  const Checkpoint& checkpoint_;
  FileSystem& file_system_;
  const Destination& destination_;
  const Manifest& manifest_;
  bool is_unerased_;
  bool is_same_run_;
};

void add_taking(PlanBuilder& plan, const Destination& destination, const Manifest& manifest,
                const std::string& path, const std::string& name, const std::string& proof) {
  plan.add_building(
      {"take", path, fmt::format("from backup {}: {}", manifest.info.id, proof)},
      [destination, path, object = manifest.files.at(name),
       has_sidecar = manifest.files.contains(sidecar_path(name))](const Staging& staging) {
        const std::shared_ptr file = destination.file_system().open(destination.path_of(object));
        if (!file || backups::object_of(file) != object) {
          throw request_error(condition::moved_on, "the backup has changed since the plan was made",
                              "run the command again", destination.path_of(object));
        }
        const StoreFolder staged = staging.folder_for({.path = path}, has_sidecar);
        ChecksummedWriter out(staged.files, staged.path);
        FileStream in(file);
        for (ByteView bytes; !(bytes = in.peek(1)).empty(); in.skip(bytes.size()))
          out.append(bytes);
        out.prepare();
        out.publish();
      });
}

}  // namespace

Plan plan_repair_from_backup(const Checkpoint& checkpoint, const Location& destination,
                             const RepairOptions& options) {
  const Destination folder = Destination::existing(destination);
  NamedOptions named = named_options(options);
  named.emplace_back("from_backup", folder.place().path);
  PlanBuilder plan(checkpoint, command_words("repair", named), options.verify);
  if (auto resumed = plan.resumed()) return *std::move(resumed);
  const auto own = read_query_files(viewed(checkpoint), std::nullopt).query_id;
  if (own && own != folder.query_id()) {
    throw request_error(condition::option_invalid, "these are the backups of another query",
                        "check the path", folder.place().path);
  }

  const std::vector<Manifest> manifests = folder.manifests([&](const Error& error) {
    plan.losses.push_back(fmt::format("{} is not used: {}.", error.file(), error.cause()));
  });
  Files taken;
  std::set<std::string> added;
  Survey best = survey(checkpoint, options.verify);
  for (const Manifest& manifest : manifests | std::views::reverse) {
    auto offered = Lender(checkpoint, folder, manifest).offer(best);
    std::erase_if(offered, [&](const auto& each) { return taken.contains(each.first); });
    if (offered.empty()) continue;
    Files tried = taken;
    for (const auto& [name, proof] : offered) tried[name] = manifest.files.at(name);
    Survey result = survey(folder.overlay(checkpoint, tried), options.verify);
    if (result.committed == best.committed && damage_in_total(result) >= damage_in_total(best))
      continue;
    for (const auto& [name, proof] : offered) {
      const std::string& path = *added.insert(join_path(checkpoint.path(), name)).first;
      add_taking(plan, folder, manifest, path, name, proof);
    }
    taken = std::move(tried);
    best = std::move(result);
  }
  if (const std::string lost =
          manifests.empty() ? "" : Lender(checkpoint, folder, manifests.back()).unseen_loss(best);
      !lost.empty()) {
    throw damage_error(
        condition::damaged_checkpoint, lost,
        fmt::format("backup {} has this, and the checkpoint does not", manifests.back().info.id),
        worded("go back to that backup with <restore()>"));
  }
  add_repairs(plan, plan.look_through(folder.overlay(checkpoint, taken), added), options);
  return plan.finish();
}

}  // namespace statekeep
