#include "rewrite/target.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "checkpoint/paths.h"
#include "format/logs.h"
#include "io/companions.h"
#include "repair/staging.h"

namespace statekeep::rewriting {
namespace {

// Shows a file system with other contents for one file.
class Preview final : public FileSystem {
 public:
  Preview(std::shared_ptr<FileSystem> real, std::string path, std::string contents)
      : real_(std::move(real)), path_(std::move(path)), contents_(std::move(contents)) {}

  std::unique_ptr<ReadableFile> open(const std::string& path) override {
    return path == path_ ? file_in_memory(contents_) : real_->open(path);
  }

  std::vector<FolderEntry> list(const std::string& folder) override {
    std::vector<FolderEntry> entries = real_->list(folder);
    for (FolderEntry& entry : entries) {
      if (join_path(folder, entry.name) == path_) entry.size = contents_.size();
    }
    return entries;
  }

  int concurrent_requests() const override { return real_->concurrent_requests(); }

  std::optional<std::chrono::system_clock::time_point> modified_at(
      const std::string& path) override {
    return real_->modified_at(path);
  }

 private:
  std::shared_ptr<FileSystem> real_;
  std::string path_;
  std::string contents_;
};

// With a slash at its end, and the same for every spelling of one place.
std::string resolved(const Location& place) {
  std::string path = place.path;
  if (const std::size_t scheme = path.find("://"); scheme != std::string::npos) {
    path.erase(0, scheme);
  } else if (place.file_system == local_file_system()) {
    std::error_code error;
    const auto real = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
    if (!error) path = real;
  }
  return join_path(path, "");
}

Error bad_target(const std::string& path, std::string cause) {
  return request_error(condition::bad_target, std::move(cause),
                       "give the rewrite a new or empty folder of its own", path);
}

}  // namespace

Target::Target(Location location, const std::string& token)
    : location_(std::move(location)), marker_(std::string(rewrite_marker) + token) {
  std::string& path = location_.path;
  if (!location_.file_system) location_.file_system = local_file_system();
  if (path.empty()) throw bad_target(path, "the target's path is empty");
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
}

Location Target::shuffle() const {
  return {location_.file_system, join_path(Paths(location_.path).kept(), "shuffle")};
}

std::optional<std::string> Target::marker_there() const {
  const auto file = location_.file_system->open(Paths(location_.path).query_metadata());
  if (!file || file->size() != rewrite_marker_size) return std::nullopt;
  std::string text = read_all(*file);
  return text.starts_with(rewrite_marker) ? std::optional(std::move(text)) : std::nullopt;
}

void Target::check(const Checkpoint& source, const RewriteOptions& options) const {
  const std::string& path = location_.path;
  const std::string own = resolved(location_);
  const std::string theirs = resolved({source.file_system(), source.path()});
  if (own.starts_with(theirs)) throw bad_target(path, "the target is the source, or is inside it");
  if (theirs.starts_with(own)) throw bad_target(path, "the source is inside the target");
  const auto require_outside = [&](const RowInput& rows) {
    if (!rows.file.empty() && resolved(locate(rows.file, options.storage)).starts_with(own))
      throw bad_target(path, rows.file + " is inside the target");
  };
  for (const Import& import : options.imports) require_outside(import.rows);
  for (const KeyDeletion& deletion : options.deletions) require_outside(deletion.keys);

  const std::vector<FolderEntry> entries = location_.file_system->list(path);
  if (entries.empty() && location_.file_system->exists(path))
    throw bad_target(path, "the target is a file");
  // That is all that a rewrite leaves which was killed while it wrote its marker.
  const auto other = std::ranges::find_if(entries, [](const FolderEntry& entry) {
    const auto owner = owner_of(entry.name);
    return entry.is_folder || !owner || !owner->of_temporary || owner->name != "metadata";
  });
  const auto metadata = std::ranges::find(entries, "metadata", &FolderEntry::name);
  if (other != entries.end() &&
      (metadata == entries.end() || metadata->is_folder || !marker_there()))
    throw bad_target(path, "the target is not empty: it holds " + excerpt(other->name));
}

void Target::claim() const {
  const std::string& path = location_.path;
  const bool takes_over = marker_there().has_value();
  if (!write_metadata_file(*location_.file_system, Paths(path).query_metadata(), marker_,
                           takes_over))
    throw bad_target(path, "something else has begun to write to the target");
  clear();
}

void Target::clear() const {
  FileSystem& file_system = *location_.file_system;
  for (const FolderEntry& entry : file_system.list(location_.path)) {
    const std::string path = join_path(location_.path, entry.name);
    const auto ours = {"commits", "offsets", "sources", "state", "_statekeep"};
    if (entry.is_folder && std::ranges::count(ours, entry.name) > 0) remove_tree(file_system, path);
    if (!entry.is_folder && owner_of(entry.name).value_or(Owner()).name == "metadata")
      file_system.remove(path);
  }
  file_system.sync_folder(location_.path);
}

void Target::require_ours() const {
  const auto found = marker_there();
  if (found == marker_) return;
  throw bad_target(location_.path, found ? "another rewrite has taken the target over"
                                         : "this rewrite's marker is not there: it was removed, or "
                                           "the folder is not on storage that all machines share");
}

void Target::abandon() const noexcept {
  try {
    if (marker_there() == marker_) clear();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next rewrite clears it.
  }
}

void Target::release(const std::string& query_metadata, const VerifyOptions& options) const {
  FileSystem& file_system = *location_.file_system;
  const Paths paths(location_.path);
  remove_tree(file_system, paths.kept());
  const auto preview =
      std::make_shared<Preview>(location_.file_system, paths.query_metadata(), query_metadata);
  for (const Finding& finding : verify(Checkpoint(paths.root, preview), options).findings) {
    if (!finding.is_damage) continue;
    throw damage_error(condition::damaged_checkpoint, finding.file,
                       "the target would be damaged: " + finding.cause,
                       finding.kind == "join_counts"
                           ? "import only the join's rows, and their counts are made to match"
                           : "see what `statekeep verify --deep` says of the source");
  }
  // A power loss must not take a folder from under a checkpoint that says it is whole.
  for (const std::int64_t id : numbered_folders(file_system, paths.state()))
    file_system.sync_folder(paths.operator_folder(id));
  file_system.sync_folder(paths.root);
  require_ours();
  write_metadata_file(file_system, paths.query_metadata(), query_metadata, true);
}

}  // namespace statekeep::rewriting
