#include "engine/publishing.h"

#include <ranges>

#include "engine/snapshots.h"
#include "io/companions.h"

namespace statekeep::engine {
namespace {

void remove_durably(const StoreFolder& folder, const StateFile& file) {
  if (remove_with_companions(folder.file_system(), folder.path_of(file))) {
    folder.file_system().sync_folder(folder.path);
  }
}

// Whoever made the folders above may not have lived to sync them.
void settle(const StoreFolder& folder) {
  constexpr int levels = 6;  // CHECKPOINT/state/<operator>/<partition>/<store>, and what holds it.
  std::string path = folder.path;
  for (int level = 0; level < levels; ++level) {
    folder.file_system().sync_folder(path);
    if (parent_path(path) == path) return;
    path = parent_path(path);
  }
}

// Newest first, so that what is left is always the start of the old history.
void discard_versions_after(const StoreFolder& folder, Version version) {
  const Listing listing = folder.list();
  for (const StateFile& file : listing | std::views::reverse) {
    if (file.version > version && file.id.empty()) remove_durably(folder, file);
  }
}

// Removing an old attempt's zip would, until the new changelog is there, lose the version or its
// families' names. A new zip replaces it in one step.
bool must_replace_zip(const Context& context, const VersionId& version) {
  const StoreFolder& folder = context.folder;
  const auto exists = [&](const StateFile& file) {
    return folder.file_system().exists(folder.path_of(file));
  };
  return context.uses_rocksdb() && !context.uses_ids() && exists(context.snapshot_file(version)) &&
         (context.options.column_families || !exists(context.change_file(version)));
}

// An earlier attempt's snapshot would hide this one. But a stale task may commit long after the
// query has moved on, and retention has made that snapshot the base of all later versions.
void remove_outdated_snapshot(const Context& context, const VersionId& version) {
  const StoreFolder& folder = context.folder;
  const StateFile snapshot = context.snapshot_file(version);
  if (!context.options.discard_later_versions) {
    if (!folder.file_system().exists(folder.path_of(snapshot))) return;
    const Listing listing = folder.list();
    if (Planner{listing, folder.provider}.load({version.version - 1}).missing) return;
  }
  remove_durably(folder, snapshot);
}

}  // namespace

bool publish(const Context& context, History& history, Attempt& attempt,
             std::mutex& snapshot_mutex) {
  const StoreFolder& folder = context.folder;
  const VersionId& version = attempt.version;
  ChecksummedWriter* changes = attempt.changes ? &attempt.changes->finish() : nullptr;

  std::unique_lock snapshotting(snapshot_mutex, std::defer_lock);
  std::optional<ChecksummedWriter> zip;
  if (attempt.needs_snapshot || must_replace_zip(context, version)) {
    snapshotting.lock();
    zip = prepare_zip(context, history.last_zip, history.capture_draft(version), false);
  }

  // Nothing is visible up to here.
  if (attempt.folder_is_unsettled) settle(folder);
  if (attempt.discards_later_versions) discard_versions_after(folder, version.version);
  if (zip) {
    zip->publish();
  } else if (!context.uses_ids()) {
    remove_outdated_snapshot(context, version);
  }
  if (changes != nullptr) {
    changes->publish();
  } else if (!context.uses_ids()) {
    remove_durably(folder, context.change_file(version));
  }
  return zip.has_value();
}

}  // namespace statekeep::engine
