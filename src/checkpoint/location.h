#pragma once

#include <string>
#include <vector>

#include "statekeep/storage.h"

namespace statekeep {

/// The file that makes a folder a destination of backups.
constexpr std::string_view backup_marker_name = "statekeep-backup";

/// Whether a folder with these entries is the root of a checkpoint, be it damaged or unfinished.
bool is_checkpoint_root(FileSystem& file_system, const std::string& folder,
                        const std::vector<FolderEntry>& entries);

/// With a slash at its end, and the same for every spelling of one place.
std::string resolved(const Location& place);

}  // namespace statekeep
