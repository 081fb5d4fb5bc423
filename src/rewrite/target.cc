#include "rewrite/target.h"

#include <unistd.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "base/wording.h"
#include "checkpoint/journal.h"
#include "checkpoint/location.h"
#include "checkpoint/paths.h"
#include "format/logs.h"
#include "io/companions.h"
#include "io/forwarding.h"
#include "io/protection.h"
#include "repair/fence.h"
#include "verify/survey.h"

namespace statekeep::rewriting {
namespace {

// Shows a file system with other contents for one file.
class Preview final : public ForwardingReader {
 public:
  Preview(std::shared_ptr<FileSystem> file_system, std::string path, std::string contents)
      : ForwardingReader(std::move(file_system)),
        path_(std::move(path)),
        contents_(std::move(contents)) {}

  std::unique_ptr<ReadableFile> open(const std::string& path) override {
    return path == path_ ? file_in_memory(contents_) : real().open(path);
  }

  std::unique_ptr<ReadableFile> open_listed(const std::string& path, std::uint64_t size) override {
    return path == path_ ? open(path) : real().open_listed(path, size);
  }

  std::optional<std::uint64_t> size_of(const std::string& path) override {
    return path == path_ ? contents_.size() : real().size_of(path);
  }

  std::vector<FolderEntry> list(const std::string& folder) override {
    std::vector<FolderEntry> entries = real().list(folder);
    for (FolderEntry& entry : entries) {
      if (join_path(folder, entry.name) == path_) entry.size = contents_.size();
    }
    return entries;
  }

 private:
  std::string path_;
  std::string contents_;
};

// A folder that was prepared stays its owner's, unless that is root, and gets no more readable.
CopyProtection protection_of_target(const Checkpoint& source, const Location& target) {
  CopyProtection wanted = protection_for_copy(source, target);
  const bool has_folders = target.file_system->fencing() == Fencing::writes_and_removals;
  if (!wanted.folder.mode || !has_folders) return wanted;
  if (wanted.file.storage == "file" && geteuid() != 0) wanted.file.owner = wanted.folder.owner = "";
  const auto existing = target.file_system->protection_of(target.path);
  if (!existing || !existing->mode) return wanted;
  wanted = {carried_to(existing->storage, wanted.file),
            carried_to(existing->storage, wanted.folder)};
  *wanted.folder.mode &= *existing->mode | 02700U;
  if (existing->owner != "0") wanted.file.owner = wanted.folder.owner = existing->owner;
  return wanted;
}

Error bad_target(const std::string& path, std::string cause) {
  return request_error(condition::bad_target, std::move(cause),
                       "give the rewrite a new or empty folder of its own", path);
}

// It is written before the marker is replaced, and removed last of all. So a rewrite that is killed
// after the checkpoint has become whole can still be run again.
constexpr std::string_view receipt_name = ".statekeep-rewrite";

bool is_about(const FolderEntry& entry, std::string_view name) {
  return !entry.is_folder && owner_of(entry.name).value_or(Owner()).name == name;
}

}  // namespace

Target::Target(Location location, std::string token, const Checkpoint& source)
    : location_(std::move(location)),
      token_(std::move(token)),
      marker_(std::string(rewrite_marker) + token_) {
  std::string& path = location_.path;
  if (!location_.file_system) location_.file_system = local_file_system();
  if (path.empty()) throw bad_target(path, "the target's path is empty");
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  place_ = resolved(location_);
  protection_ = protection_of_target(source, location_);
  location_.file_system = protecting(location_.file_system, protection_.file);
  fenced_ = {fenced(location_.file_system, path, token_), path};
}

Location Target::shuffle() const {
  const LeaseFiles lease(*location_.file_system, location_.path);
  return {location_.file_system, join_path(lease.own_folder(token_), "shuffle")};
}

std::optional<std::string> Target::marker_there() const {
  const auto file = location_.file_system->open(Paths(location_.path).query_metadata());
  if (!file || file->size() != rewrite_marker_size) return std::nullopt;
  std::string text = read_all(*file);
  return text.starts_with(rewrite_marker) ? std::optional(std::move(text)) : std::nullopt;
}

void Target::check(const Checkpoint& source, const RewriteOptions& options) {
  const std::string& path = location_.path;
  const std::string& own = place_;
  const std::string theirs = resolved({source.file_system(), source.path()});
  if (own.starts_with(theirs)) throw bad_target(path, "the target is the source, or is inside it");
  if (theirs.starts_with(own)) throw bad_target(path, "the source is inside the target");
  const auto require_outside = [&](const RowInput& rows) {
    if (!rows.file.empty() && resolved(locate(rows.file, options.storage)).starts_with(own))
      throw bad_target(path, rows.file + " is inside the target");
  };
  for (const Import& import : options.imports) require_outside(import.rows);
  for (const KeyDeletion& deletion : options.deletions) require_outside(deletion.keys);

  refuse_if_leased(*location_.file_system, path);
  require_free();
  fenced_.file_system = fenced(location_.file_system, path, token_, options.stop);
}

std::string Target::receipt_path() const { return join_path(location_.path, receipt_name); }

// What would differ if a query or a change had run there.
std::string Target::receipt_text() const {
  FileSystem& file_system = *location_.file_system;
  const Paths paths(location_.path);
  std::string text = std::to_string(last_journal_number(file_system, paths.root));
  for (const std::string& log : {paths.offsets(), paths.commits()}) {
    text += '\n';
    for (const std::int64_t id : numbered_files(file_system, log)) text += std::to_string(id) + ' ';
  }
  return text;
}

bool Target::was_cut_short() const {
  if (marker_there()) return true;
  const auto receipt = read_metadata_file(*location_.file_system, receipt_path());
  return receipt && *receipt == receipt_text();
}

void Target::require_free() const {
  FileSystem& file_system = *location_.file_system;
  const Paths paths(location_.path);
  std::vector<FolderEntry> entries = file_system.list(paths.root);
  if (entries.empty() && file_system.exists(paths.root))
    throw bad_target(paths.root, "the target is a file");
  // That is all that a rewrite leaves which was killed before it had written its marker.
  std::erase_if(entries, [&](const FolderEntry& entry) {
    if (is_about(entry, "metadata")) return owner_of(entry.name)->of_temporary;
    return entry.is_folder && join_path(paths.root, entry.name) == paths.kept() &&
           std::ranges::all_of(file_system.list(paths.kept()), [](const FolderEntry& kept) {
             return kept.name == lease_folder_name;
           });
  });
  if (entries.empty()) return;
  const auto metadata = std::ranges::find(entries, "metadata", &FolderEntry::name);
  const bool has_metadata = metadata != entries.end() && !metadata->is_folder;
  if (has_metadata && was_cut_short()) return;
  throw bad_target(paths.root,
                   "the target is not empty: it holds " +
                       (has_metadata ? "a checkpoint. If a rewrite wrote that, it finished"
                                     : excerpt(entries.front().name)));
}

void Target::claim() {
  if (protection_.folder.mode)
    location_.file_system->protect_folder(location_.path, protection_.folder);
  lease_ = std::make_unique<Lease>(location_.file_system, location_.path,
                                   Lease::Request{"rewrite", token_});
  // Another rewrite may have come and gone since check().
  require_free();
  replace_metadata(marker_);
  clear(*fenced_.file_system);
}

void Target::replace_metadata(const std::string& text) const {
  const std::string path = Paths(location_.path).query_metadata();
  write_metadata_file(*fenced_.file_system, path, text, true);
  if (read_metadata_file(*location_.file_system, path) == text) return;
  require_lease(*location_.file_system, location_.path, token_);
  throw bad_target(path, "the file does not read back as it was written");
}

void Target::clear(FileSystem& file_system) const {
  for (const FolderEntry& entry : file_system.list(location_.path)) {
    const std::string path = join_path(location_.path, entry.name);
    const auto ours = {"commits", "offsets", "sources", "state", "_statekeep"};
    if (entry.is_folder && std::ranges::count(ours, entry.name) > 0) remove_tree(file_system, path);
    if (is_about(entry, "metadata") || is_about(entry, receipt_name) || entry.name == receipt_name)
      file_system.remove(path);
  }
  file_system.sync_folder(location_.path);
}

void Target::require_ours() const {
  const auto found = marker_there();
  if (found == marker_) return;
  if (lease_ || found) require_lease(*location_.file_system, location_.path, token_);
  throw bad_target(location_.path,
                   "this rewrite's marker is not there: it was removed, or the folder is not on "
                   "storage that all machines share");
}

void Target::abandon() const noexcept {
  if (!lease_) return;
  try {
    // Through a fence of its own, since the other refuses once the rewrite is to stop.
    if (marker_there() == marker_) clear(*fenced(location_.file_system, location_.path, token_));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next rewrite clears it.
  }
  lease_->release_quietly();
}

void Target::release(const std::string& query_metadata, const VerifyOptions& options) const {
  if (!lease_) throw misuse_error("a rewrite is finished by the job that began it");
  FileSystem& file_system = *fenced_.file_system;
  const Paths paths(location_.path);
  const auto preview =
      std::make_shared<Preview>(fenced_.file_system, paths.query_metadata(), query_metadata);
  for (const Diagnosis& finding : survey(Checkpoint(paths.root, preview), options).diagnoses()) {
    if (!finding.is_damage || finding.kind == FindingKind::no_source_log) continue;
    require_lease(*location_.file_system, paths.root, token_);
    throw damage_error(condition::damaged_checkpoint, finding.file,
                       "the target would be damaged: " + finding.cause,
                       finding.kind == FindingKind::join_counts
                           ? "import only the join's rows, and their counts are made to match"
                           : worded("see what <verify()> with <deep=true> says of the source"));
  }
  // A power loss must not take a folder from under a checkpoint that says it is whole.
  for (const std::int64_t id : numbered_folders(file_system, paths.state()))
    file_system.sync_folder(paths.operator_folder(id));
  file_system.sync_folder(paths.root);
  require_ours();
  write_metadata_file(file_system, receipt_path(), receipt_text(), true);
  replace_metadata(query_metadata);
  require_lease(*location_.file_system, paths.root, token_);
  lease_->release();
  location_.file_system->remove(receipt_path());
}

}  // namespace statekeep::rewriting
