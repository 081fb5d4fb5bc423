#include "fuzz/targets.h"

#include <arrow/array.h>

#include <map>
#include <stdexcept>

#include "backup/manifest.h"
#include "base/moments.h"
#include "base/text.h"
#include "checkpoint/erasures.h"
#include "checkpoint/journal.h"
#include "export/value_text.h"
#include "format/log_text.h"
#include "format/logs.h"
#include "format/operator_metadata.h"
#include "format/row_checksums.h"
#include "format/schema_file.h"
#include "format/zip.h"
#include "format/zip_metadata.h"
#include "import/input.h"
#include "io/companions.h"
#include "query/sink.h"
#include "query/source_offsets.h"
#include "read/columns.h"
#include "rows/ddl.h"
#include "rows/partitioning.h"
#include "rows/row_check.h"
#include "rows/row_decoder.h"
#include "rows/values.h"
#include "tables/key_filter.h"

namespace statekeep::testing {
namespace {

template <class Parse>
void may_refuse(const Parse& parse) {
  try {
    parse();
  } catch (const Malformed&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  } catch (const Error&) {      // NOLINT(bugprone-empty-catch)
  }
}

void read_records(const std::string& file, FileKind kind) {
  may_refuse([&] {
    RecordReader reader(file_in_memory(file), kind);
    RecordBlock block;
    // A few bytes of zstd hold millions of sound records, which takes time and finds nothing.
    for (int blocks = 0; blocks < 20 && reader.next(block); ++blocks) {
      const RowChecksums checksums{static_cast<RowChecksums::Form>(1 + file.size() % 2), false,
                                   ","};
      may_refuse([&] {
        std::string buffer;
        checksums.accept(block.front());
        checksums.plain(block.front().value, buffer);
      });
    }
  });
}

void codecs(ByteView input) {
  may_refuse([&] {
    const auto decoder = make_decoder(FileStream(file_in_memory(std::string(input))));
    for (Buffer out; out.size() < 4 * mib && decoder->decode_block(out);) {
    }
  });
}

// In a stored lzf block, so that no codec stands in the way.
void records(ByteView input) {
  std::string file("ZV\0", 3);
  append_be(file, static_cast<std::uint16_t>(input.size()));
  for (const FileKind kind : {FileKind::delta, FileKind::snapshot, FileKind::changelog}) {
    read_records(file + std::string(input), kind);
  }
}

void zip(ByteView input) {
  may_refuse([&] { read_zip(FileStream(file_in_memory(std::string(input)))); });
}

class SidecarOnly final : public FileSystem {
 public:
  explicit SidecarOnly(ByteView text) : text_(text) {}
  std::unique_ptr<ReadableFile> open(const std::string& /*path*/) override {
    return file_in_memory(std::string(text_));
  }
  std::vector<FolderEntry> list(const std::string& /*folder*/) override { return {}; }

 private:
  ByteView text_;
};

void metadata(ByteView input) {
  may_refuse([&] { format_offset_entry(parse_offset_entry(input)); });
  may_refuse([&] { format_commit_entry(parse_commit_entry(input)); });
  may_refuse([&] { parse_query_id(input); });
  may_refuse([&] { parse_operator_metadata(input); });
  may_refuse([&] { parse_zip_metadata(input); });
  may_refuse([&] { ChecksummedFiles{std::make_shared<SidecarOnly>(input)}.open("file"); });
  for (const LogKind kind :
       {LogKind::offsets, LogKind::commits, LogKind::files, LogKind::query_id}) {
    may_refuse([&] { as_spark_writes(input, kind); });
    may_refuse([&] { why_spark_rejects(input, kind); });
  }
  may_refuse([&] { with_sources(with_watermark(input, 1), {{"0", "1"}}); });
  parse_file_name(input);
  is_stored_sst_name(input);
  owner_of(input);
  printable(input);
}

void schemas(ByteView input) {
  may_refuse([&] { to_ddl(parse_schema_json(parse_schema_file(input).value_json)); });
  may_refuse([&] { parse_family_schemas(input); });
  may_refuse([&] { format_schema_json(parse_schema_json(input)); });
  may_refuse([&] { distinct_names(parse_ddl(input)); });
}

// The input is a line of DDL, then the data.
template <class Use>
void with_schema(ByteView input, const Use& use) {
  const std::size_t end = input.find('\n');
  if (end == ByteView::npos) return;
  may_refuse([&] { use(parse_ddl(input.substr(0, end)), input.substr(end + 1)); });
}

void rows(ByteView input) {
  with_schema(input, [](const DataType& schema, ByteView row) {
    may_refuse([&] {
      decode_row(schema, row);
      spark_hash(schema, row, schema.children.size());
    });
    may_refuse([&] { check_row(schema, row, RowFit::exactly); });
    RowColumnBuilder builder(schema);
    builder.append({&row, 1});
    const auto array = arrow::MakeArray(builder.finish());
    if (!array->Validate().ok()) throw std::logic_error("the Arrow array is not valid");
    std::string text;
    append_json(text, *array, 0);
  });
}

void encodings(ByteView input) {
  with_schema(input, [](const DataType& schema, ByteView stored) {
    for (unsigned variant = 0; variant < 10; ++variant) {
      const RowEncoding encoding{.key = schema,
                                 .value = schema,
                                 .is_wrapped = true,
                                 .key_form = static_cast<KeyForm>(variant / 2),
                                 .prefix_columns = 1,
                                 .is_avro = variant % 2 == 1,
                                 .avro_value_schemas = {{0, schema}}};
      RowDecoder decoder(encoding);
      may_refuse([&] { decoder.key(stored); });
      if (variant >= 2) continue;
      may_refuse([&] {
        for (ByteView list = stored; !list.empty();) decoder.next_item(list);
      });
    }
  });
}

void imports(ByteView input) {
  with_schema(input, [](const DataType& schema, ByteView text) {
    for (const auto open : {open_csv, open_json_lines}) {
      may_refuse([&] {
        const std::unique_ptr<Input> table = open(file_in_memory(std::string(text)));
        const std::size_t columns = std::min(table->columns().size(), schema.children.size());
        while (table->next()) {
          for (std::size_t i = 0; i < columns; ++i)
            may_refuse([&] { table->value(i, schema.children[i].type); });
        }
      });
    }
  });
}

void keys(ByteView input) {
  with_schema(input, [](const DataType& schema, ByteView json) {
    KeyFilter(std::string(json), schema).partition(schema.children.size(), 7);
  });
}

void times(ByteView input) {
  may_refuse([&] { parse_moment(input, 1'700'000'000'000); });
  may_refuse([&] { span_text(parse_span(input)); });
}

// The input is two offsets, each on a line.
void offsets(ByteView input) {
  const std::size_t end = std::min(input.find('\n'), input.size());
  const std::string from(input.substr(0, end));
  const std::string to(input.substr(std::min(end + 1, input.size())));
  may_refuse([&] { checked_offset(kind_of_offset(from), to, from); });
  not_past(from, to);
  distance(from, to);
  effects_of_moving("0", from, to);
}

// A folder whose files all have the same text.
class LogFolder final : public FileSystem {
 public:
  LogFolder(std::string folder, std::vector<FolderEntry> entries, ByteView text)
      : folder_(std::move(folder)), entries_(std::move(entries)), text_(text) {}
  std::unique_ptr<ReadableFile> open(const std::string& path) override {
    return path.ends_with(".crc") ? nullptr : file_in_memory(std::string(text_));
  }
  std::vector<FolderEntry> list(const std::string& folder) override {
    return folder == folder_ ? entries_ : std::vector<FolderEntry>();
  }

 private:
  std::string folder_;
  std::vector<FolderEntry> entries_;
  ByteView text_;
};

// The input is a file's name on a line, then its text.
void sinks(ByteView input) {
  const std::size_t end = std::min(input.find('\n'), input.size());
  const std::vector<FolderEntry> entries = {{"0"}, {std::string(input.substr(0, end))}};
  const ByteView text = input.substr(std::min(end + 1, input.size()));
  Tally tally;
  for (const char* folder : {"/t/_spark_metadata", "/t/_delta_log"}) {
    may_refuse([&] {
      const auto files = std::make_shared<LogFolder>(folder, entries, text);
      const Sink sink = read_sink({files, "/t"}, "id", 0, tally);
      sink.has_through(1);
      sink.restore_statement(0);
    });
  }
  LogFolder source("/s", entries, text);
  may_refuse([&] {
    read_file_log(source, "/s", FileLog::Owner::source, 0, tally).misleads_on_interval();
  });
  std::set<std::string> uris;
  may_refuse([&] { add_listed_files(source, "/s/0", uris); });
}

void own_files(ByteView input) {
  may_refuse([&] { parse_journal(input); });
  may_refuse([&] { parse_erasures(input); });
  // With the right hash at its end, so that the rest is reached.
  const std::string text = std::string(input) + '\n';
  may_refuse([&] {
    format_manifest(
        backups::parse_manifest(text + backups::object_of(file_in_memory(text)).sha256));
  });
}

}  // namespace

void run_fuzz_target(std::string_view name, std::string_view input) {
  static const std::map<std::string_view, void (*)(ByteView)> targets = {
      {"codecs", codecs},       {"records", records}, {"zip", zip},
      {"metadata", metadata},   {"schemas", schemas}, {"rows", rows},
      {"encodings", encodings}, {"keys", keys},       {"imports", imports},
      {"times", times},         {"offsets", offsets}, {"own_files", own_files},
      {"sinks", sinks}};
  targets.at(name)(input);
}

}  // namespace statekeep::testing
