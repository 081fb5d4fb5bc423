#pragma once

#include <span>

#include "rows/row_decoder.h"
#include "rows/unsafe_row.h"
#include "statekeep/migration.h"

namespace statekeep::rewriting {

/// Makes bare rows of a new schema from those of an old one. Thread-safe. Throws Malformed.
class Projection {
 public:
  Projection(const RowEncoding& from, const DataType& to, const std::vector<FieldOrigin>& origins);

  /// Whether it gives the old key back, byte for byte.
  bool keeps_key() const { return keeps_key_; }

  /// Returns `out`.
  ByteView apply(ByteView key, ByteView value, std::string& out) const;

 private:
  enum class Way : std::uint8_t { copy, integer, convert, fields, is_null, constant };

  struct Step {
    Way way = Way::copy;
    FieldOrigin origin;
    DataType from;
    Field to;
    std::vector<Step> fields;
    std::string constant;  ///< A row of one field.
  };

  static std::vector<Step> steps_for(const DataType& key, const DataType& value, const DataType& to,
                                     const std::vector<FieldOrigin>& origins);
  static void write(const std::vector<Step>& steps, const RowView& key, const RowView& value,
                    std::string& out);
  static void write_field(const Step& step, const Cell& cell, RowWriter& writer);

  std::size_t key_fields_;
  std::size_t value_fields_;
  std::vector<Step> steps_;
  bool keeps_key_;
};

/// The bare value for two rows with one key. Throws Malformed.
std::string combined(const DataType& type, std::span<const Combine> ways, ByteView one,
                     ByteView other);

}  // namespace statekeep::rewriting
