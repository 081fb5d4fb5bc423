#include "engine/snapshots.h"

#include <algorithm>
#include <set>

#include "base/uuid.h"
#include "format/zip.h"

namespace statekeep::engine {
namespace {

// Keeps a state's layers from changing, and lets go of them with the mutex held, as History asks.
class Pin {
 public:
  explicit Pin(History& history) : history_(history) {
    const std::scoped_lock lock(history.mutex());
    if (history.snapshot_is_due()) state = *history.head();
  }
  ~Pin() {
    const std::scoped_lock lock(history_.mutex());
    state.reset();
  }
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;

  std::optional<State> state;

 private:
  History& history_;
};

std::optional<Version> write_flat_snapshot(const Context& context, History& history,
                                           const std::atomic<bool>& cancelled) {
  const Pin due(history);
  if (!due.state) return std::nullopt;
  RecordWriter writer(context.create(context.snapshot_file(due.state->version)),
                      context.options.codec);
  for (NewestRows rows; const Row* row = rows.next(due.state->layers);) {
    if (cancelled) return std::nullopt;
    if (is_live(row)) writer.add({row->key(), row->value()});
  }
  writer.finish().publish();
  return due.state->version.version;
}

std::optional<Version> write_zip(const Context& context, History& history,
                                 const std::atomic<bool>& cancelled) {
  const auto capture = history.capture_due();
  auto zip = capture ? prepare_zip(context, history.last_zip, *capture, cancelled) : std::nullopt;
  if (!zip) return std::nullopt;
  zip->publish();
  return capture->version.version;
}

// Within one database an SST's number is never used again. Retention may have taken the upload of
// a zip that failed, so only what is still listed counts.
std::map<std::string, SstFile> reusable_ssts(FileSystem& file_system, const std::string& sst_folder,
                                             const ZipMetadata& last_zip) {
  std::map<std::string, SstFile> reusable;
  if (last_zip.ssts.empty()) return reusable;
  std::set<std::string> listed;
  for (FolderEntry& entry : file_system.list(sst_folder)) listed.insert(std::move(entry.name));
  for (const SstFile& sst : last_zip.ssts) {
    if (listed.contains(sst.stored_name)) reusable[sst.local_name] = sst;
  }
  return reusable;
}

}  // namespace

void take_snapshot_if_due(const Context& context, History& history,
                          const std::atomic<bool>& cancelled) {
  const auto written = context.uses_rocksdb() ? write_zip(context, history, cancelled)
                                              : write_flat_snapshot(context, history, cancelled);
  if (written) history.locked([&] { history.note_snapshot(*written); });
}

std::optional<ChecksummedWriter> prepare_zip(const Context& context, ZipMetadata& last_zip,
                                             const Capture& capture,
                                             const std::atomic<bool>& cancelled) {
  FileSystem& file_system = context.folder.file_system();
  const std::string sst_folder = join_path(context.folder.path, sst_folder_name);
  const std::string local_folder = join_path(capture.files->path(), captured_folder_name);
  const auto reusable = reusable_ssts(file_system, sst_folder, last_zip);
  const std::string upload_id = random_uuid();
  ZipMetadata metadata{.version = context.options.zip_version.value_or(last_zip.version),
                       .key_count = capture.counts.visible,
                       .internal_key_count = capture.counts.internal,
                       .families = capture.families};
  ZipEntries entries;
  bool uploaded = false;
  for (const FolderEntry& entry : local_file_system()->list(local_folder)) {
    if (cancelled) return std::nullopt;
    const std::string& name = entry.name;
    const std::shared_ptr file = local_file_system()->open(join_path(local_folder, name));
    if (!file) throw io_error(join_path(local_folder, name), "open", ENOENT);
    if (name == "CURRENT" || name.starts_with("MANIFEST-")) entries[name] = read_all(*file);
    if (!name.ends_with(".sst")) continue;
    if (const auto old = reusable.find(name);
        old != reusable.end() && old->second.size == file->size()) {
      metadata.ssts.push_back(old->second);
      continue;
    }
    metadata.ssts.push_back({name, stored_sst_name(name, upload_id), file->size()});
    upload(file_system, file, join_path(sst_folder, metadata.ssts.back().stored_name));
    uploaded = true;
  }
  if (entries.size() < 2) throw io_error(local_folder, "find RocksDB's MANIFEST", ENOENT);
  // SSTs first: the zip names them, so a crash in between only leaves files that nothing uses.
  if (uploaded) file_system.sync_folder(sst_folder);
  std::ranges::sort(metadata.ssts, {}, &SstFile::local_name);
  entries[std::string(zip_metadata_name)] = format_zip_metadata(metadata);
  last_zip = std::move(metadata);

  ChecksummedWriter zip = context.create(context.snapshot_file(capture.version));
  zip.append(format_zip(entries));
  zip.prepare();
  return zip;
}

}  // namespace statekeep::engine
