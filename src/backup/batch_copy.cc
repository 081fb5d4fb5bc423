#include "backup/batch_copy.h"

#include <algorithm>

#include "base/task_group.h"
#include "base/wording.h"
#include "checkpoint/accounting.h"
#include "checkpoint/inference.h"
#include "checkpoint/layouts.h"
#include "checkpoint/paths.h"
#include "io/companions.h"
#include "verify/state_files.h"
#include "versions/rocksdb/snapshot_files.h"

namespace statekeep::backups {
namespace {

struct Wanted {
  std::string path;
  bool is_required = true;
};

// Spark purges old schemas and entries of a source's log. The survey of the copy tells if one was
// needed.
void add_folder(FileSystem& file_system, const std::string& folder, std::vector<Wanted>& wanted) {
  for (std::string& path : files_under(file_system, folder)) {
    if (!owner_of(last_name(path))) wanted.push_back({std::move(path), false});
  }
}

// The logs come first, since Spark may purge them soonest.
std::vector<Wanted> small_files(const Checkpoint& view, const Batch& batch,
                                const std::vector<Operator>& operators) {
  FileSystem& file_system = *view.file_system();
  const Paths paths(view);
  std::vector<Wanted> wanted = {{paths.query_metadata()},
                                {join_path(paths.offsets(), batch.id)},
                                {join_path(paths.commits(), batch.id)}};
  const std::vector<BatchId> begun = numbered_files(file_system, paths.offsets());
  if (const auto own = std::ranges::lower_bound(begun, batch.id); own != begun.begin())
    wanted.push_back({join_path(paths.offsets(), *std::prev(own))});
  add_folder(file_system, paths.sources(), wanted);
  for (const Operator& op : operators) {
    add_folder(file_system, parent_path(paths.operator_metadata_v1(op.id())), wanted);
    for (const std::string& store : op.store_names()) {
      add_folder(file_system, parent_path(paths.schema(op.id(), store)), wanted);
      add_folder(file_system, paths.family_schemas(op.id(), store), wanted);
    }
  }
  return wanted;
}

// A copy of only the stores that the logs speak of would look sound, and lack state.
void require_all_accounted(const Checkpoint& view, const Batch& batch,
                           const std::vector<Operator>& operators) {
  using Kind = Unaccounted::Kind;
  const bool has_begun = view.file_system()->exists(join_path(Paths(view).offsets(), batch.id + 1));
  for (const Unaccounted& each :
       find_unaccounted(view, operators, batch.id + (has_begun ? 1 : 0))) {
    if (each.kind == Kind::left_behind || each.kind == Kind::stray_state) throw each.error;
  }
  if (const auto lost = lost_operator(view, batch, operators)) throw Error(*lost);
}

struct Store {
  StoreFolder folder;
  VersionId version;
};

std::vector<Store> stores_of(const Batch& batch, const std::vector<Operator>& operators) {
  std::vector<Store> stores;
  for (const Operator& op : operators) {
    const auto schema =
        has_column_families(op) ? std::nullopt : actual_schema(op, op.store_names().front());
    for (int partition = 0; partition < op.partitions(schema, batch); ++partition) {
      for (const std::string& name : op.store_names())
        stores.push_back({op.folder(name, partition), op.committed_version(name, partition)});
    }
  }
  return stores;
}

std::vector<std::string> route_files(const Store& store) {
  const StoreFolder& folder = store.folder;
  const Listing listing = folder.list();
  const LoadPlan plan = folder.planner(listing).load(store.version);
  if (plan.missing) throw folder.cannot_load(plan);
  std::vector<std::string> paths;
  if (plan.snapshot) paths.push_back(folder.path_of(*plan.snapshot));
  for (const StateFile& change : plan.changes) paths.push_back(folder.path_of(change));
  if (!plan.snapshot || plan.snapshot->kind != FileKind::zip) return paths;
  for (const SstFile& sst : read_zip_metadata(folder.open(*plan.snapshot)).ssts)
    paths.push_back(sst_path(folder, sst.stored_name));
  return paths;
}

}  // namespace

BatchCopier::BatchCopier(Checkpoint source, Destination destination, const BackupOptions& options)
    : source_(std::move(source)), destination_(std::move(destination)), options_(options) {
  for (FolderEntry& entry : destination_.file_system().list(destination_.objects_folder()))
    stored_.insert(std::move(entry.name));
}

void BatchCopier::store(const Object& object, const std::shared_ptr<const ReadableFile>& file) {
  if (stored_.contains(object.sha256) && !destination_.fault_of(object, Depth::files)) return;
  upload(*destination_.file_system().create(destination_.path_of(object)), file);
  if (const auto fault = destination_.fault_of(object, Depth::files)) {
    throw damage_error(condition::malformed_file, fault->file(),
                       "the copy does not read back as it was written", "check the storage");
  }
  const std::scoped_lock lock(mutex_);
  ++files_sent_;
  bytes_sent_ += object.size;
}

// Retries and rewinds use a name again for other contents, so every file is hashed.
bool BatchCopier::send(const std::string& path, Files& files) {
  throw_if_stopped(options_.stop);
  const std::shared_ptr<const ReadableFile> file = source_.file_system()->open(path);
  if (!file) return false;
  const Object object = object_of(file);
  std::unique_lock lock(mutex_);
  files[path.substr(join_path(source_.path(), "").size())] = object;
  if (!taken_.insert(object.sha256).second) return true;
  lock.unlock();
  try {
    store(object, file);
  } catch (...) {
    lock.lock();
    taken_.erase(object.sha256);
    throw;
  }
  return true;
}

bool BatchCopier::send_with_checksums(FileSystem& view, const std::string& path, Files& files) {
  if (!send(path, files)) return false;
  for (const std::string& companion : companion_paths(path)) {
    if (view.exists(companion)) send(companion, files);
  }
  return true;
}

Files BatchCopier::copy(const Batch& batch) {
  const Checkpoint view = viewed(source_);
  FileSystem& file_system = *view.file_system();
  const std::vector<Operator> operators = operators_of(view, batch);
  Files files;
  const auto take = [&](const Wanted& wanted) {
    if (send_with_checksums(file_system, wanted.path, files) || !wanted.is_required) return;
    throw damage_error(condition::damaged_checkpoint, wanted.path, "the file is missing",
                       "see what can be done with " + wording().call("verify", view.path(), {}));
  };
  TaskGroup tasks(Pool::io,
                  std::max(destination_.workers(options_.threads),
                           options_.threads == 0 ? file_system.concurrent_requests() : 0));
  const std::vector<Wanted> small = small_files(view, batch, operators);
  tasks.for_each_index(small.size(), [&](std::size_t i) { take(small[i]); });

  const std::vector<Store> stores = stores_of(batch, operators);
  int done = 0;
  tasks.for_each_index(stores.size(), [&](std::size_t i) {
    for (std::string& path : route_files(stores[i])) take({std::move(path)});
    const std::scoped_lock lock(mutex_);
    if (options_.on_progress) options_.on_progress(++done, static_cast<int>(stores.size()));
  });
  require_all_accounted(view, batch, operators);
  return files;
}

}  // namespace statekeep::backups
