#include <algorithm>

#include "base/text.h"
#include "base/wording.h"
#include "checkpoint/erasures.h"
#include "checkpoint/paths.h"
#include "io/remote_view.h"
#include "repair/plan.h"

namespace statekeep {
namespace {

void remove_all_but(const Checkpoint& checkpoint, const Journal& journal) {
  FileSystem& file_system = *checkpoint.file_system();
  for (const char* side : {"old", "new"})
    remove_tree(file_system, join_path(journal.folder_path(checkpoint), side));
  file_system.sync_folder(journal.folder_path(checkpoint));
  const std::string kept = Paths(checkpoint).kept();
  for (const FolderEntry& entry : file_system.list(kept)) {
    if (entry.is_folder && entry.name != journal.folder)
      remove_tree(file_system, join_path(kept, entry.name));
  }
  file_system.sync_folder(kept);
}

}  // namespace

// Journals go first, oldest first, so that no undo is left to find some of its files gone. That of
// an erasure goes last, since it shows that the values may still be here.
void free_kept(const Checkpoint& checkpoint) {
  FileSystem& file_system = *checkpoint.file_system();
  const std::string folder = Paths(checkpoint).kept();
  std::vector<std::string> journals;
  for (const FolderEntry& entry : file_system.list(folder)) {
    if (entry.name.ends_with(".journal")) journals.push_back(entry.name);
  }
  std::ranges::sort(journals, {},
                    [](const std::string& name) { return std::pair(name.size(), name); });
  std::optional<Journal> last;
  damage_in([&] { last = last_journal(checkpoint); });
  if (last && last->is_past_undoing()) record_erasure(checkpoint, last->folder);
  for (const std::string& name : journals) {
    if (last && last->is_past_undoing() && name == journals.back())
      remove_all_but(checkpoint, *last);
    file_system.remove(join_path(folder, name));
    file_system.sync_folder(folder);
  }
  for (const FolderEntry& entry : file_system.list(folder)) {
    if (entry.is_folder) remove_tree(file_system, join_path(folder, entry.name));
    if (!entry.is_folder && entry.name != erasures_name)
      file_system.remove(join_path(folder, entry.name));
  }
  file_system.remove_folder(folder);
}

Plan plan_freeing(const Checkpoint& checkpoint, const VerifyOptions& options) {
  auto impl = std::make_shared<Plan::Impl>(checkpoint, command_words("gc", {{"free_kept", true}}),
                                           options, Fingerprint::Scope::journal);
  impl->kind = ChangeSession::Kind::direct;
  impl->disturbs_query = false;
  Plan plan(impl);

  const auto view = view_of(checkpoint.file_system());
  const std::string folder = Paths(checkpoint).kept();
  std::vector<std::string> files = files_under(*view, folder);
  // The lease, the list of erasures and the Spark extension's id of a run are no kept files.
  const std::string lease = join_path(join_path(folder, lease_folder_name), "");
  std::erase_if(files, [&](const std::string& path) {
    return path.starts_with(lease) || path == join_path(folder, "run") ||
           path == join_path(folder, ".run.crc") || path == join_path(folder, erasures_name);
  });
  if (files.empty()) return plan;
  std::uint64_t bytes = 0;
  for (const std::string& path : files) bytes += view->size_of(path).value_or(0);
  impl->run = [](ChangeSession& change) { free_kept(change.checkpoint()); };
  plan.steps = {{"delete", folder, counted(std::ssize(files), "file") + ", " + size_text(bytes)}};
  plan.losses = {"No earlier change can be undone after this."};
  return plan;
}

}  // namespace statekeep
