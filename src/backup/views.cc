// File systems that show stored objects under the names that they had in the checkpoint.
#include <set>

#include "backup/destination.h"
#include "io/companions.h"

namespace statekeep::backups {
namespace {

class View final : public FileSystem {
 public:
  /// `below` may be null.
  View(Destination destination, const std::string& root, const Files& files,
       std::shared_ptr<FileSystem> below)
      : destination_(std::move(destination)), below_(std::move(below)) {
    for (const auto& [name, object] : files) {
      std::string path = join_path(root, name);
      objects_[path] = object;
      for (const std::string& companion : companion_paths(path)) hidden_.insert(companion);
      for (bool is_folder = false; path.size() > root.size(); is_folder = true) {
        const std::string own(last_name(path));
        path.resize(path.size() - own.size() - 1);
        folders_[path][own] = {own, is_folder,
                               is_folder ? std::nullopt : std::optional(object.size)};
      }
    }
  }

  std::unique_ptr<ReadableFile> open(const std::string& path) override {
    if (const auto own = objects_.find(path); own != objects_.end())
      return destination_.file_system().open(destination_.path_of(own->second));
    return is_below(path) ? below_->open(path) : nullptr;
  }

  std::optional<std::uint64_t> size_of(const std::string& path) override {
    if (const auto own = objects_.find(path); own != objects_.end()) return own->second.size;
    return is_below(path) ? below_->size_of(path) : std::nullopt;
  }

  std::vector<FolderEntry> list(const std::string& folder) override {
    std::map<std::string, FolderEntry> all;
    if (const auto own = folders_.find(folder); own != folders_.end()) all = own->second;
    for (FolderEntry& entry : below_ ? below_->list(folder) : std::vector<FolderEntry>()) {
      if (is_below(join_path(folder, entry.name))) all.try_emplace(entry.name, entry);
    }
    std::vector<FolderEntry> entries;
    entries.reserve(all.size());
    for (auto& [name, entry] : all) entries.push_back(std::move(entry));
    return entries;
  }

  std::optional<Protection> protection_of(const std::string& path) override {
    if (below_) return below_->protection_of(path);
    FileSystem& stored = destination_.file_system();
    if (const auto own = objects_.find(path); own != objects_.end())
      return stored.protection_of(destination_.path_of(own->second));
    return stored.protection_of(folders_.contains(path) ? destination_.place().path : path);
  }

  std::optional<std::chrono::system_clock::time_point> modified_at(
      const std::string& path) override {
    return is_below(path) ? below_->modified_at(path) : std::nullopt;
  }

  int concurrent_requests() const override {
    return (below_ ? *below_ : destination_.file_system()).concurrent_requests();
  }

 private:
  bool is_below(const std::string& path) const { return below_ && !hidden_.contains(path); }

  Destination destination_;
  std::shared_ptr<FileSystem> below_;
  std::map<std::string, Object> objects_;
  std::map<std::string, std::map<std::string, FolderEntry>> folders_;
  std::set<std::string> hidden_;
};

}  // namespace

Checkpoint Destination::view(const Manifest& manifest) const {
  const std::string root = manifest_path(manifest.info.id);
  return Checkpoint(root, std::make_shared<View>(*this, root, manifest.files, nullptr));
}

Checkpoint Destination::overlay(const Checkpoint& checkpoint, const Files& files) const {
  return Checkpoint(checkpoint.path(), std::make_shared<View>(*this, checkpoint.path(), files,
                                                              checkpoint.file_system()));
}

}  // namespace statekeep::backups
