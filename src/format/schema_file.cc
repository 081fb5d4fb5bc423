#include "format/schema_file.h"

#include "base/text.h"
#include "format/versioned_text.h"

namespace statekeep {
namespace {

// Java's "modified UTF-8" spells U+0000 in two bytes, and each half of a surrogate pair in three.
std::string from_modified_utf8(ByteView bytes) {
  const auto byte = [&](std::size_t i) { return char32_t{static_cast<unsigned char>(bytes[i])}; };
  std::string text;
  while (!bytes.empty()) {
    if (bytes.starts_with("\xC0\x80")) {
      text += '\0';
      bytes.remove_prefix(2);
    } else if (bytes.size() >= 6 && byte(0) == 0xED && (byte(1) & 0xF0U) == 0xA0 &&
               byte(3) == 0xED && (byte(4) & 0xF0U) == 0xB0) {
      append_utf8(text, 0x10000 + ((byte(1) & 0x0FU) << 16U | (byte(2) & 0x3FU) << 10U |
                                   (byte(4) & 0x0FU) << 6U | (byte(5) & 0x3FU)));
      bytes.remove_prefix(6);
    } else {
      text += bytes[0];
      bytes.remove_prefix(1);
    }
  }
  return text;
}

class JavaInput {
 public:
  explicit JavaInput(ByteView bytes) : rest_(bytes) {}

  template <class T>
  T number() {
    return load_be<T>(take(sizeof(T)).data());
  }

  std::string string() { return from_modified_utf8(raw_string()); }

  /// Chunks are joined before decoding, because a cut may fall inside a surrogate pair.
  std::string chunked_string() {
    std::string joined;
    for (auto chunks = number<std::uint32_t>(); chunks > 0; --chunks) joined += raw_string();
    return from_modified_utf8(joined);
  }

 private:
  ByteView raw_string() { return take(number<std::uint16_t>()); }

  ByteView take(std::size_t count) {
    if (count > rest_.size()) throw Malformed("the schema file is cut short, or is not one");
    const ByteView taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  ByteView rest_;
};

// JSON has no raw U+0000, so only characters beyond U+FFFF differ from UTF-8.
std::vector<std::string> modified_utf8_chunks(std::string_view json) {
  constexpr std::size_t chunk_size = 65'000;
  std::vector<std::string> chunks(1);
  while (!json.empty()) {
    const CodePoint next = first_code_point(json);
    if (chunks.back().size() >= chunk_size) chunks.emplace_back();
    if (next.value >= 0x10000) append_utf8(chunks.back(), 0xD800 + ((next.value - 0x10000) >> 10U));
    append_utf8(chunks.back(), next.value >= 0x10000 ? 0xDC00 + (next.value & 0x3FFU) : next.value);
    json.remove_prefix(next.size);
  }
  return chunks;
}

void append_chunked(std::string& out, std::string_view json) {
  const std::vector<std::string> chunks = modified_utf8_chunks(json);
  append_be(out, static_cast<std::uint32_t>(chunks.size()));
  for (const std::string& chunk : chunks) append_java_string(out, chunk);
}

}  // namespace

std::string format_schema_file(const SchemaFile& file) {
  std::string bytes;
  append_java_string(bytes, "v2");
  append_chunked(bytes, file.key_json);
  append_chunked(bytes, file.value_json);
  return bytes;
}

std::string format_family_schemas(const std::vector<FamilySchema>& families) {
  std::string bytes;
  append_java_string(bytes, "v3");
  append_be(bytes, static_cast<std::uint32_t>(families.size()));
  for (const FamilySchema& family : families) {
    append_java_string(bytes, modified_utf8_chunks(family.name).front());
    append_be(bytes, static_cast<std::int16_t>(family.key_schema_id));
    append_chunked(bytes, family.key_json);
    append_be(bytes, static_cast<std::int16_t>(family.value_schema_id));
    append_chunked(bytes, family.value_json);
    append_chunked(bytes, family.key_encoder_json);
    append_chunked(bytes, family.user_key_json);
  }
  return bytes;
}

std::vector<FamilySchema> parse_family_schemas(ByteView bytes) {
  JavaInput in(bytes);
  if (parse_version(in.string(), 3, "schema file") != 3)
    throw Malformed("the schema file has no column families");
  const auto count = in.number<std::uint32_t>();
  if (count > 32'767)
    throw Malformed("the schema file has more column families than there are ids");
  std::vector<FamilySchema> families(count);
  for (FamilySchema& family : families) {
    family.name = in.string();
    family.key_schema_id = in.number<std::int16_t>();
    family.key_json = in.chunked_string();
    family.value_schema_id = in.number<std::int16_t>();
    family.value_json = in.chunked_string();
    family.key_encoder_json = in.chunked_string();
    family.user_key_json = in.chunked_string();
  }
  return families;
}

SchemaFile parse_schema_file(ByteView bytes) {
  JavaInput in(bytes);
  const int version = parse_version(in.string(), 2, "schema file");
  SchemaFile file;
  file.key_json = version == 1 ? in.string() : in.chunked_string();
  file.value_json = version == 1 ? in.string() : in.chunked_string();
  return file;
}

}  // namespace statekeep
