#pragma once

#include <cstdint>
#include <string>

#include "base/bytes.h"
#include "rows/schema.h"

// Spark's binary row format. Every offset and size is checked, and a bad one throws Malformed.
namespace statekeep {

[[noreturn]] void throw_bad_row(const char* fault);

constexpr std::size_t null_bits_size(std::size_t count) { return (count + 63) / 64 * 8; }

inline bool bit_is_set(const char* bits, std::size_t index) {
  return (static_cast<unsigned char>(bits[index / 8]) >> (index % 8) & 1U) != 0;
}

inline void set_bit(char* bits, std::size_t index) {
  bits[index / 8] =
      static_cast<char>(static_cast<unsigned char>(bits[index / 8]) | 1U << (index % 8));
}

/// One field of a row, or one element of an array.
struct Cell {
  const char* slot = nullptr;  ///< Null for SQL's null.
  ByteView heap;               ///< What follows the slots of the enclosing row or array.
  std::size_t heap_offset = 0;

  bool is_null() const { return slot == nullptr; }

  template <class T>
  T as() const {
    return load_le<T>(slot);
  }

  /// The bytes of a value of variable size.
  ByteView payload() const {
    const std::size_t size = load_le<std::uint32_t>(slot);
    const std::size_t start = load_le<std::uint32_t>(slot + 4) - heap_offset;
    if (start > heap.size() || size > heap.size() - start) {
      throw_bad_row("a field points outside its row");
    }
    return {heap.data() + start, size};
  }
};

class RowView {
 public:
  RowView(ByteView bytes, std::size_t field_count)
      : bytes_(bytes),
        slots_offset_(null_bits_size(field_count)),
        heap_offset_(slots_offset_ + 8 * field_count) {
    if (bytes.size() < heap_offset_) throw_bad_row("a row is too short for its fields");
  }

  Cell operator[](std::size_t index) const {
    if (bit_is_set(bytes_.data(), index)) return {};
    return {bytes_.data() + slots_offset_ + 8 * index,
            {bytes_.data() + heap_offset_, bytes_.size() - heap_offset_},
            heap_offset_};
  }

 private:
  ByteView bytes_;
  std::size_t slots_offset_;
  std::size_t heap_offset_;
};

/// The bytes that an array gives each element of a type.
std::size_t element_width(const DataType& type);

class ArrayView {
 public:
  ArrayView(ByteView bytes, std::size_t element_width);

  std::size_t size() const { return size_; }
  Cell operator[](std::size_t index) const {
    if (bit_is_set(bytes_.data() + 8, index)) return {};
    return {bytes_.data() + slots_offset_ + width_ * index, bytes_.substr(heap_offset_),
            heap_offset_};
  }

 private:
  ByteView bytes_;
  std::size_t width_;
  std::size_t size_ = 0;
  std::size_t slots_offset_ = 0;
  std::size_t heap_offset_ = 0;
};

struct MapView {
  MapView(ByteView bytes, const DataType& map_type);
  ArrayView keys;
  ArrayView values;
};

/// The value of any type that is stored as an integer.
std::int64_t signed_integer(const DataType& type, const Cell& cell);
/// The unscaled value of a decimal.
__int128 unscaled_decimal(const DataType& type, const Cell& cell);

/// Nanoseconds since midnight.
std::int64_t time_of_day(const Cell& cell);

std::int64_t nanos_since_epoch(const Cell& cell);

/// Appends a variant or a calendar interval as a row of parts_of() its type.
void append_parts(const DataType& type, ByteView payload, std::string& row);
/// The reverse.
std::string payload_from_parts(const DataType& type, ByteView row);

/// Appends a row to a string, byte for byte as Spark would write it. Set the fields in order.
class RowWriter {
 public:
  RowWriter(std::string& out, std::size_t field_count);

  void add_null(const DataType& type);
  /// `bits` is the value, zero-extended.
  void add_fixed(std::uint64_t bits);
  void add_payload(const DataType& type, ByteView payload);
  void add_copy(const DataType& type, const Cell& cell);

 private:
  std::string& out_;
  std::size_t start_;
  std::size_t slots_offset_;
  std::size_t added_ = 0;
};

/// Makes `row` a row of `type`, from the fields of `from` that start at `first`.
ByteView copy_fields(const RowView& from, std::size_t first, const DataType& type,
                     std::string& row);

}  // namespace statekeep
