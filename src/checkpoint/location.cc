// Finds the checkpoint that a user means, or says where it is.

#include "checkpoint/location.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>

#include "base/errors.h"
#include "base/text.h"
#include "base/wording.h"
#include "checkpoint/lease_files.h"
#include "checkpoint/paths.h"
#include "format/logs.h"
#include "io/remote_view.h"

namespace statekeep {
namespace {

Error not_a_checkpoint(std::string path, std::string cause, std::string next_step) {
  return request_error(condition::not_a_checkpoint, std::move(cause), std::move(next_step),
                       std::move(path));
}

}  // namespace

std::string local_path(const std::string& location) {
  if (!to_lower(location).starts_with("file:")) {
    const std::size_t colon = location.find(":/");
    if (colon != std::string::npos && colon < location.find('/') &&
        local_file_system()->list(location).empty()) {
      throw not_a_checkpoint(
          location.substr(0, colon + 1), "this is not a local path",
          "give a path, or a URI such as s3://, gs://, abfss:// or hdfs://; in C++, "
          "open that with statekeep/storage.h");
    }
    return location;
  }
  std::string_view path = std::string_view(location).substr(5);
  if (path.starts_with("//localhost/")) path.remove_prefix(11);
  if (path.starts_with("///")) path.remove_prefix(2);
  if (path.starts_with("//")) {
    throw not_a_checkpoint(location, "the URI names another host",
                           "write a local path as file:///path");
  }
  // Spark prints such URIs both with and without escapes.
  const bool literal = !local_file_system()->list(std::string(path)).empty();
  return literal ? std::string(path) : percent_decoded(path);
}

Checkpoint viewed(const Checkpoint& checkpoint) {
  const auto view = view_of(checkpoint.file_system());
  return view == checkpoint.file_system() ? checkpoint : Checkpoint(checkpoint.path(), view);
}

std::string uri_of(const std::string& path) {
  if (path.starts_with("s3://")) return "s3a" + path.substr(2);  // Hadoop binds no other scheme.
  if (path.find("://") != std::string::npos) return path;
  return "file:" + std::filesystem::absolute(path).lexically_normal().string();
}

std::string uri_in_place_of(const std::string& written, const std::string& path) {
  const std::string root = storage_root(path);
  const bool is_alias =
      root.starts_with("s3:") || root.starts_with("webhdfs:") || root.starts_with("swebhdfs:");
  if (root.starts_with("s3:") && written.starts_with("s3:")) return path;  // As on EMR.
  if (is_alias && place_name(storage_root(written)) == place_name(root))
    return storage_root(written) + path.substr(root.size());
  return uri_of(path);
}

std::string storage_root(const std::string& path) {
  const std::size_t scheme = path.find("://");
  return scheme == std::string::npos ? "" : path.substr(0, path.find('/', scheme + 3));
}

std::string place_name(const std::string& path) {
  const std::size_t colon = path.find("://");
  if (colon == std::string::npos) return path;
  const std::size_t slash = std::min(path.find('/', colon + 3), path.size());
  std::string scheme = to_lower(path.substr(0, colon));
  std::string authority = path.substr(colon + 3, slash - colon - 3);
  if (scheme == "s3a" || scheme == "s3n") scheme = "s3";
  if (scheme.starts_with("abfs") || scheme.starts_with("wasb")) {
    scheme = "abfs";
    authority.resize(std::min(authority.find('.'), authority.size()));
  }
  if (scheme.ends_with("hdfs")) {
    scheme = "hdfs";
    authority.resize(std::min(authority.rfind(':'), authority.size()));
  }
  return scheme + "://" + authority + path.substr(slash);
}

bool is_same_place(const std::string& uri, const std::string& path) {
  const std::string own = uri_of(path);
  // Under one scheme, another port is another server.
  const bool has_same_scheme = uri.starts_with(own.substr(0, own.find(':') + 1));
  if (has_same_scheme ? uri == own : place_name(uri) == place_name(own)) return true;
  if (!uri.starts_with("file:/") || (uri.starts_with("file://") && !uri.starts_with("file:///")))
    return false;
  std::error_code ignored;
  return std::filesystem::equivalent(uri.substr(5), path, ignored);
}

namespace {

bool is_root(const std::vector<FolderEntry>& entries) {
  const auto has = [&](std::string_view name, bool is_folder) {
    return std::ranges::any_of(entries, [&](const FolderEntry& entry) {
      return entry.name == name && entry.is_folder == is_folder;
    });
  };
  return has("offsets", true) || (has("state", true) && has("sources", true)) ||
         has("commits", true) ||
         (has("metadata", false) && (has("state", true) || has("sources", true)));
}

// A query that has not started its first batch has only this file.
bool has_query_id(FileSystem& file_system, const std::string& folder) {
  const auto file = file_system.open(Paths(folder).query_metadata());
  return file && file->size() < kib && read_all(*file).starts_with("{\"id\":");
}

void refuse_unfinished_rewrite(FileSystem& file_system, const std::string& root,
                               const std::vector<FolderEntry>& entries) {
  const auto entry = std::ranges::find(entries, "metadata", &FolderEntry::name);
  if (entry == entries.end() || entry->is_folder ||
      entry->size.value_or(rewrite_marker_size) != rewrite_marker_size)
    return;
  const auto file = file_system.open(Paths(root).query_metadata());
  if (file && file->size() == rewrite_marker_size && read_all(*file).starts_with(rewrite_marker)) {
    const auto holder = LeaseFiles(file_system, root).live_holder();
    const std::string cause = worded("<rewrite()> has not finished writing this checkpoint");
    throw damage_error(
        condition::unfinished_rewrite, root,
        cause +
            (holder ? ", and is running: " + holder->description() : ", and is no longer running"),
        holder ? lease_held_error(root, *holder).next_step() : "run the same rewrite again");
  }
}

// The search only improves a message, so a folder that cannot be listed is passed over.
std::vector<FolderEntry> try_list(FileSystem& file_system, const std::string& folder) {
  try {
    return file_system.list(folder);
  } catch (const Error&) {
    return {};
  }
}

std::optional<std::string> root_above(FileSystem& file_system, std::filesystem::path path) {
  constexpr int levels_max = 7;  // state/<operator>/<partition>/<store>/SSTs/<file>
  for (int level = 0; level < levels_max && path.has_relative_path(); ++level) {
    path = path.parent_path();
    if (is_root(try_list(file_system, path))) return path.string();
  }
  return std::nullopt;
}

std::vector<std::string> roots_below(FileSystem& file_system, const std::string& path) {
  constexpr std::size_t folders_max = 500;
  constexpr std::size_t roots_max = 10;
  std::vector<std::pair<std::string, int>> folders = {{path, 0}};
  std::vector<std::string> roots;
  for (std::size_t i = 0; i < std::min(folders.size(), folders_max); ++i) {
    const auto [folder, depth] = folders[i];
    const std::vector<FolderEntry> entries = try_list(file_system, folder);
    if (is_root(entries)) {
      roots.push_back(folder);
      continue;
    }
    for (const FolderEntry& entry : entries) {
      if (entry.is_folder && depth < 2 && !entry.name.starts_with('.')) {
        folders.emplace_back(join_path(folder, entry.name), depth + 1);
      }
    }
  }
  std::ranges::sort(roots);
  roots.resize(std::min(roots.size(), roots_max));
  return roots;
}

[[noreturn]] void explain_wrong_path(FileSystem& file_system, const std::string& path) {
  std::filesystem::path full = path;
  if (&file_system == local_file_system().get()) {
    std::error_code ignored;
    full = std::filesystem::absolute(full, ignored).lexically_normal();
  }
  if (const auto root = root_above(file_system, full)) {
    throw not_a_checkpoint(path, "this is inside a checkpoint, not its root", "use " + *root);
  }
  if (file_system.exists(join_path(path, backup_marker_name))) {
    throw not_a_checkpoint(path, "this holds backups, and is no checkpoint",
                           worded("make one of it with <restore()>"));
  }
  const std::vector<std::string> roots = roots_below(file_system, path);
  if (!roots.empty()) {
    throw not_a_checkpoint(
        path,
        fmt::format("this is not a checkpoint, but holds {}", roots.size() == 1 ? "one" : "some"),
        (roots.size() == 1 ? "use " : "use one of ") + join(roots, ", "));
  }
  const char* cause = "this is not a checkpoint: it has no offsets or commits folder";
  if (file_system.list(path).empty()) {
    cause = file_system.exists(path) ? "this is a file, and a checkpoint is a folder"
                                     : "the folder is empty or does not exist";
  }
  throw not_a_checkpoint(path, cause, "give the query's checkpointLocation");
}

}  // namespace

std::string resolved(const Location& place) {
  std::string path = place_name(place.path);
  if (place.file_system == local_file_system()) {
    std::error_code error;
    const auto real = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
    if (!error) path = real;
  }
  return join_path(path, "");
}

bool is_checkpoint_root(FileSystem& file_system, const std::string& folder,
                        const std::vector<FolderEntry>& entries) {
  const auto metadata = std::ranges::find(entries, "metadata", &FolderEntry::name);
  if (metadata != entries.end() && !metadata->is_folder)
    return is_root(entries) || has_query_id(file_system, folder);
  // A folder of queries may have one that is named `commits` or `offsets`.
  const auto is_query = [&](const char* name) {
    return std::ranges::count(entries, name, &FolderEntry::name) > 0 &&
           has_query_id(file_system, join_path(folder, name));
  };
  return is_root(entries) &&
         std::ranges::none_of(std::array{"offsets", "commits", "state"}, is_query);
}

Checkpoint::Checkpoint(const std::string& location, std::shared_ptr<FileSystem> file_system)
    : file_system_(std::move(file_system)), path_(file_system_ ? location : local_path(location)) {
  if (!file_system_) file_system_ = local_file_system();
  if (path_.empty()) {
    throw request_error(condition::option_required, "the checkpoint's path is empty",
                        "give the query's checkpointLocation");
  }
  while (path_.size() > 1 && path_.ends_with('/')) path_.pop_back();
  const std::vector<FolderEntry> entries = file_system_->list(path_);
  refuse_unfinished_rewrite(*file_system_, path_, entries);
  if (!is_checkpoint_root(*file_system_, path_, entries)) explain_wrong_path(*file_system_, path_);
}

}  // namespace statekeep
