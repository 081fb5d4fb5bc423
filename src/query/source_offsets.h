#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What the offsets of Kafka, file and Delta sources mean. Offsets are JSON on one line.
namespace statekeep {

enum class SourceKind : std::uint8_t { unknown, kafka, files, delta, other };

std::string name_of(SourceKind kind);

/// By its shape. Never `unknown`.
SourceKind kind_of_offset(std::string_view offset);

/// A user's offset as Spark writes it. `present` lends a Delta offset its table, and any other kind
/// its shape. Throws Error.
std::string checked_offset(SourceKind kind, std::string_view given,
                           const std::optional<std::string>& present);

/// The same for a source that has read nothing.
std::string checked_start(SourceKind kind, std::string_view given);

/// An earlier batch's offset, moved back as far as it takes not to be past `limit`. Nothing if
/// their kind has no known order.
std::optional<std::string> not_past(const std::string& offset, const std::string& limit);

/// How far a source moved, in Kafka's offsets, entries of a file source's log, versions of a Delta
/// table, or a plain number's units. Nothing if that cannot be told.
std::optional<std::int64_t> distance(const std::optional<std::string>& from, const std::string& to);

/// What is skipped or read again when a source moves, in sentences.
std::vector<std::string> effects_of_moving(const std::string& source,
                                           const std::optional<std::string>& from,
                                           const std::string& to);

}  // namespace statekeep
