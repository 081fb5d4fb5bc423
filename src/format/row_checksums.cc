#include "format/row_checksums.h"

#include <crc32c/crc32c.h>
#include <fmt/format.h>

#include "base/errors.h"
#include "base/taking.h"

namespace statekeep {
namespace {

std::uint32_t checksum_of(ByteView key, ByteView value) {
  return crc32c::Extend(crc32c::Crc32c(key.data(), key.size()),
                        reinterpret_cast<const std::uint8_t*>(value.data()), value.size());
}

[[noreturn]] void throw_cut_short() {
  throw Malformed("a row is not in the form that row checksums give it",
                  condition::row_checksum_failed);
}
constexpr auto take = take_front<throw_cut_short>;

std::uint32_t take_number(ByteView& bytes) { return load_le<std::uint32_t>(take(bytes, 4).data()); }

// Calls visit(checksum, value) for each value in a stored one.
template <class Visit>
void for_each_unit(const RowChecksums& checksums, ByteView stored, const Visit& visit) {
  while (true) {
    const std::uint32_t checksum = take_number(stored);
    const bool is_sized = checksums.form == RowChecksums::Form::sized_units;
    visit(checksum, take(stored, is_sized ? take_number(stored) : stored.size()));
    if (stored.empty()) return;
    take(stored, checksums.merge_delimiter.size());
  }
}

}  // namespace

void RowChecksums::accept(Record& record) const {
  const auto verify = [&](std::uint32_t expected, ByteView value) {
    if (!verifies || checksum_of(record.key, value) == expected) return;
    throw Malformed(fmt::format("a row does not match its checksum: expected {}, computed {}",
                                static_cast<std::int32_t>(expected),
                                static_cast<std::int32_t>(checksum_of(record.key, value))),
                    condition::row_checksum_failed);
  };
  if (record.type == RecordType::remove) {
    verify(take_number(record.key), {});
    return;
  }
  for_each_unit(*this, record.value, verify);
  if (record.type == RecordType::remove_range) {
    for_each_unit(*this, record.value, [&](std::uint32_t, ByteView end) { record.value = end; });
  }
}

ByteView RowChecksums::plain(ByteView stored, std::string& buffer) const {
  if (!are_present()) return stored;
  ByteView value;
  std::size_t units = 0;
  for_each_unit(*this, stored, [&](std::uint32_t, ByteView unit) {
    if (++units == 2) buffer = value;
    value = units == 1 ? unit : buffer.append(merge_delimiter).append(unit);
  });
  return value;
}

ByteView RowChecksums::protect_value(ByteView key, ByteView value, std::string& buffer) const {
  buffer.clear();
  append_le(buffer, checksum_of(key, value));
  if (form == Form::sized_units) append_le(buffer, static_cast<std::uint32_t>(value.size()));
  return buffer.append(value);
}

ByteView RowChecksums::protect_anew(ByteView key, ByteView stored, std::string& buffer) const {
  buffer.clear();
  std::string protected_unit;
  for_each_unit(*this, stored, [&](std::uint32_t, ByteView unit) {
    if (!buffer.empty()) buffer += merge_delimiter;
    buffer += protect_value(key, unit, protected_unit);
  });
  return buffer;
}

ByteView RowChecksums::protect_key(ByteView key, std::string& buffer) {
  buffer.clear();
  append_le(buffer, checksum_of(key, {}));
  return buffer.append(key);
}

}  // namespace statekeep
