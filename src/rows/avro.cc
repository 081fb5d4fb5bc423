#include "rows/avro.h"

#include <algorithm>

#include "base/errors.h"
#include "rows/ddl.h"
#include "rows/decimal.h"
#include "rows/unsafe_row.h"

namespace statekeep {
namespace {

// Void elements take no bytes, so the input's size alone does not bound their count.
constexpr std::uint64_t void_elements_max = 1'000'000;

std::size_t decimal_size(const DataType& type) {
  return decimal_bytes(decimal_bound(type) - 1).size();
}

class AvroReader {
 public:
  explicit AvroReader(ByteView bytes)
      : rest_(bytes), elements_left_(bytes.size() + void_elements_max) {}

  bool at_end() const { return rest_.empty(); }

  Values record(const DataType& written, const DataType& wanted) {
    Values values(wanted.children.size());
    for (std::size_t i = 0; i < written.children.size(); ++i) {
      const Field& field = written.children[i];
      std::size_t place = i;
      if (i >= values.size() || wanted.children[i].name != field.name) {
        place = static_cast<std::size_t>(
            std::ranges::find(wanted.children, field.name, &Field::name) - wanted.children.begin());
      }
      const bool is_wanted = place < values.size();
      Value value = nullable(field.type, is_wanted ? wanted.children[place].type : field.type);
      if (is_wanted) values[place] = std::move(value);
    }
    return values;
  }

 private:
  // The union of null and a type.
  Value nullable(const DataType& written, const DataType& wanted) {
    if (written.kind == TypeKind::null) return {};
    const std::int64_t branch = number();
    if (branch != 0 && branch != 1) throw Malformed("an Avro union has no such branch");
    return branch == 0 ? Value() : value(written, wanted);
  }

  Value element(const DataType& written, const DataType& wanted) {
    return written.kind >= TypeKind::array ? nullable(written, wanted) : value(written, wanted);
  }

  Value value(const DataType& written, const DataType& wanted) {
    if ((written.kind >= TypeKind::array || wanted.kind >= TypeKind::array) &&
        written.kind != wanted.kind) {
      throw Malformed("a field changed from " + type_ddl(written) + " to " + type_ddl(wanted));
    }
    switch (written.kind) {
      case TypeKind::null:
        return {};
      case TypeKind::boolean:
        return take(1)[0] != 0;
      case TypeKind::float32:
        return static_cast<double>(load_le<float>(take(4).data()));
      case TypeKind::float64:
        return load_le<double>(take(8).data());
      case TypeKind::decimal: {
        std::string text;
        append_decimal(text, from_decimal_bytes(take(decimal_size(written))), written.scale);
        return text;
      }
      case TypeKind::string:
      case TypeKind::binary:
        return sized_bytes();
      case TypeKind::structure:
        return record(written, wanted);
      case TypeKind::array:
        return blocks([&] { return element(written.children[0].type, wanted.children[0].type); });
      case TypeKind::map:
        return blocks([&] {
          return Values{sized_bytes(), element(written.children[1].type, wanted.children[1].type)};
        });
      case TypeKind::spatial:
      case TypeKind::timestamp_nanos:
      case TypeKind::variant:
      case TypeKind::calendar_interval:
        throw Unsupported("the type " + written.name + " in Avro");
      default:
        return number();
    }
  }

  template <class ReadItem>
  Values blocks(const ReadItem& read_item) {
    Values items;
    while (const std::int64_t header = number()) {
      if (header < 0) number();  // The block's size in bytes.
      const std::uint64_t count =
          header < 0 ? 0 - static_cast<std::uint64_t>(header) : static_cast<std::uint64_t>(header);
      if (count > elements_left_) throw Malformed("an Avro array is too short for its elements");
      elements_left_ -= count;
      for (std::uint64_t i = 0; i < count; ++i) items.emplace_back(read_item());
    }
    return items;
  }

  std::int64_t number() {
    std::uint64_t zigzag = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<unsigned char>(take(1)[0]);
      zigzag |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return static_cast<std::int64_t>((zigzag >> 1U) ^ (0 - (zigzag & 1U)));
    }
    throw Malformed("an Avro number is too long");
  }

  ByteView sized_bytes() { return take(static_cast<std::size_t>(number())); }

  ByteView take(std::size_t count) {
    if (count > rest_.size()) throw Malformed("an Avro record is cut short");
    const ByteView taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  ByteView rest_;
  std::uint64_t elements_left_;
};

class AvroWriter {
 public:
  explicit AvroWriter(std::string& out) : out_(out) {}

  void record(const DataType& type, ByteView row) {
    const RowView view(row, type.children.size());
    for (std::size_t i = 0; i < type.children.size(); ++i) nullable(type.children[i].type, view[i]);
  }

 private:
  void nullable(const DataType& type, const Cell& cell) {
    if (type.kind == TypeKind::null) return;
    number(cell.is_null() ? 0 : 1);
    if (!cell.is_null()) value(type, cell);
  }

  void element(const DataType& type, const Cell& cell) {
    if (type.kind >= TypeKind::array || type.kind == TypeKind::null) {
      nullable(type, cell);
      return;
    }
    if (cell.is_null())
      throw Malformed("in Avro, an array or map of " + type.name + " has no nulls");
    value(type, cell);
  }

  void value(const DataType& type, const Cell& cell) {
    switch (type.kind) {
      case TypeKind::boolean:
      case TypeKind::float32:
      case TypeKind::float64:
        out_.append(cell.slot, element_width(type));
        break;
      case TypeKind::decimal: {
        const __int128 unscaled = unscaled_decimal(type, cell);
        const std::string bytes = decimal_bytes(unscaled);
        if (bytes.size() > decimal_size(type)) throw_bad_row("a decimal has too many digits");
        out_.append(decimal_size(type) - bytes.size(), unscaled < 0 ? '\xFF' : '\0').append(bytes);
        break;
      }
      case TypeKind::string:
      case TypeKind::binary:
        number(std::ssize(cell.payload()));
        out_ += cell.payload();
        break;
      case TypeKind::structure:
        record(type, cell.payload());
        break;
      case TypeKind::array: {
        const ArrayView array(cell.payload(), element_width(type.children[0].type));
        block(array.size(), [&](std::size_t i) { element(type.children[0].type, array[i]); });
        break;
      }
      case TypeKind::map: {
        if (type.children[0].type.kind != TypeKind::string)
          throw Malformed("in Avro, a map's keys are strings");
        const MapView map(cell.payload(), type);
        block(map.keys.size(), [&](std::size_t i) {
          element(type.children[0].type, map.keys[i]);
          element(type.children[1].type, map.values[i]);
        });
        break;
      }
      default:
        if (type.is_variable_size()) throw Malformed("Avro cannot hold the type " + type.name);
        number(signed_integer(type, cell));
    }
  }

  template <class WriteItem>
  void block(std::size_t count, const WriteItem& write_item) {
    if (count > 0) number(static_cast<std::int64_t>(count));
    for (std::size_t i = 0; i < count; ++i) write_item(i);
    number(0);
  }

  void number(std::int64_t value) {
    auto zigzag = static_cast<std::uint64_t>(value) << 1U ^ (value < 0 ? ~std::uint64_t{0} : 0);
    for (; zigzag >= 0x80; zigzag >>= 7U) out_ += static_cast<char>(zigzag | 0x80U);
    out_ += static_cast<char>(zigzag);
  }

  std::string& out_;
};

}  // namespace

void encode_avro(const DataType& type, ByteView row, std::string& out) {
  AvroWriter(out).record(type, row);
}

Values decode_avro(const DataType& written, const DataType& wanted, ByteView bytes) {
  AvroReader reader(bytes);
  Values values = reader.record(written, wanted);
  if (!reader.at_end()) throw Malformed("an Avro record has bytes left over");
  return values;
}

}  // namespace statekeep
