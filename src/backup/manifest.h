// The list of one backup's files. docs/backup-format.md describes it.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>

#include "statekeep/backup.h"

namespace statekeep::backups {

/// The contents of a file, which the destination stores under their hash.
struct Object {
  std::string sha256;  ///< In lower-case hexadecimal.
  std::uint64_t size = 0;
  bool operator==(const Object&) const = default;
};

Object object_of(std::shared_ptr<const ReadableFile> file);

/// By their paths from the checkpoint's root.
using Files = std::map<std::string, Object>;

struct Manifest {
  BackupInfo info;  ///< Its id is the manifest's name, and its totals come from `files`.
  /// These two show whether the checkpoint's files are still the ones that were copied.
  std::optional<std::int64_t> commit_written_ms;
  std::optional<std::int64_t> last_erasure_ms;
  Files files;

  void add_up();
  /// The names of the folders directly under `state` or `sources`.
  std::set<std::string> folders_in(std::string_view parent) const;
};

/// Throws Malformed.
Manifest parse_manifest(std::string_view text);
std::string format_manifest(const Manifest& manifest);

/// The time of an erasure that one of `all` records, and that `manifest` is from before.
std::optional<std::int64_t> erasure_after(const Manifest& manifest, std::span<const Manifest> all);

// The values for those two.
std::optional<std::int64_t> commit_written_ms(const Checkpoint& checkpoint, BatchId batch);
std::optional<std::int64_t> last_erasure_ms(const Checkpoint& checkpoint);

}  // namespace statekeep::backups
