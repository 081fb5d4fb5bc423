#pragma once

#include "backup/manifest.h"
#include "io/files.h"

namespace statekeep::backups {

/// The folder with a query's backups. It caches nothing, and is thread-safe.
class Destination {
 public:
  explicit Destination(Location place);
  /// Throws unless it holds backups.
  static Destination existing(Location place);

  const Location& place() const { return place_; }
  FileSystem& file_system() const { return *place_.file_system; }
  std::string marker_path() const;
  std::string objects_folder() const { return join_path(place_.path, "objects"); }
  std::string manifests_folder() const { return join_path(place_.path, "backups"); }
  std::string path_of(const Object& object) const {
    return join_path(objects_folder(), object.sha256);
  }
  std::string manifest_path(std::int64_t id) const { return join_path(manifests_folder(), id); }

  /// Nothing without a marker.
  std::optional<std::string> query_id() const;
  static std::string marker_for(const std::string& query_id);

  /// Ascending.
  std::vector<std::int64_t> ids() const;
  /// Nothing if it is absent.
  std::optional<Manifest> read(std::int64_t id) const;
  /// Those that can be read, oldest first. `on_damage` gets the others.
  std::vector<Manifest> manifests(const std::function<void(const Error&)>& on_damage) const;

  /// Why the stored object is not what its name says, if it is not.
  std::optional<Error> fault_of(const Object& object, Depth depth) const;
  /// Throws the first fault.
  void require_sound(const Files& files, const VerifyOptions& options) const;

  /// A checkpoint that has the backup's files, to read.
  Checkpoint view(const Manifest& manifest) const;
  /// The checkpoint with these files in place of its own, and without their checksum files.
  Checkpoint overlay(const Checkpoint& checkpoint, const Files& files) const;

  /// How many files to work on at once.
  int workers(int threads) const;

 private:
  Location place_;
};

}  // namespace statekeep::backups
