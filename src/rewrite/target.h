#pragma once

#include "statekeep/rewrite.h"

namespace statekeep::rewriting {

/// The folder that a rewrite writes to. Its `metadata` file is the marker, which holds the token of
/// the rewrite that owns the folder.
class Target {
 public:
  Target(Location location, const std::string& token);

  const Location& location() const { return location_; }
  /// For rows on their way between machines.
  Location shuffle() const;

  /// Throws unless it is empty or an unfinished rewrite, and apart from all that is read.
  void check(const Checkpoint& source, const RewriteOptions& options) const;
  /// Writes the marker, and then removes all else.
  void claim() const;
  void require_ours() const;
  /// Removes all but the marker, if that is ours.
  void abandon() const noexcept;
  /// Verifies the checkpoint as it will be, and then replaces the marker.
  void release(const std::string& query_metadata, const VerifyOptions& options) const;

 private:
  std::optional<std::string> marker_there() const;
  void clear() const;

  Location location_;
  std::string marker_;
};

}  // namespace statekeep::rewriting
