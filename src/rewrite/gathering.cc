#include "rewrite/gathering.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "query/diagnosis.h"
#include "rewrite/spreading.h"
#include "rewrite/table_writer.h"

namespace statekeep::rewriting {
namespace {

TableWriter::Emit into(PartitionWriter& out) {
  return [&out](const Table& table, const Record& row) { out.add(table, row); };
}

// The rows of one imported table, in the order of their keys.
class Importer {
 public:
  Importer(const OperatorPlan& plan, const Table& table, PartitionWriter& out,
           const StorageOptions& storage)
      : table_(table),
        storage_(storage),
        rows_(plan, table, into(out)),
        has_ttl_(has_ttl(plan, table)) {
    for (const Table* derived : plan.derived_from(table))
      derived_.emplace_back(plan, *derived, into(out));
  }

  const Table& table() const { return table_; }

  void add(ByteView key, ByteView tagged) {
    if (current_.count > 0 && key != current_.key) end_key();
    const auto order = load_be<std::uint64_t>(tagged.data());
    const Origin before = std::exchange(origin_, load_le<Origin>(&tagged[8]));
    const bool may_repeat =
        table_.role == Role::list || (table_.role == Role::join_rows && order != order_);
    if (current_.count > 0 && !may_repeat) throw duplicate_of(before);
    order_ = order;
    if (current_.count == 0) current_.key = key;
    blaming([&] { add_value(tagged.substr(import_header_size)); });
  }

  void end_key() {
    if (current_.count == 0) return;
    blaming([&] {
      if (table_.role != Role::join_rows) rows_.end_row();
      for (TableWriter& derived : derived_) derived.derive(table_, current_);
    });
    current_.count = 0;
  }

 private:
  InputSource source_of(Origin origin) const {
    std::vector<InputSource> sources = sources_of(table_.import->rows, storage_);
    return origin.file < sources.size() ? sources[origin.file] : InputSource();
  }

  Error duplicate_of(Origin other) const {
    const auto [first, second] = std::minmax(other, origin_, [](Origin left, Origin right) {
      return left.file != right.file ? left.file < right.file : left.row < right.row;
    });
    const std::string file = source_of(first).file.path;
    const std::string elsewhere = file.empty() ? " of another task" : " of " + file;
    Blame blame = source_of(second).blame();
    blame.next_step = "keep one row for each key, and run the rewrite again";
    return blamed(blame, Malformed(fmt::format("row {}, column key: row {}{} has the same key",
                                               std::uint64_t{second.row}, std::uint64_t{first.row},
                                               first.file == second.file ? "" : elsewhere)));
  }

  template <class Step>
  void blaming(const Step& step) const {
    try {
      step();
    } catch (const Malformed& fault) {
      throw blamed(source_of(origin_).blame(),
                   Malformed(fmt::format("row {}: {}", std::uint64_t{origin_.row}, fault.what())));
    }
  }

  void add_value(ByteView value) {
    if (table_.role == Role::join_rows) {
      // Spark reads indexes from 0 up to the count, so the gaps of removed rows close.
      const auto index = derived_.empty() ? order_ : static_cast<std::uint64_t>(current_.count);
      rows_.put(key_with_index(table_, current_.key, index, row_), value);
    } else {
      if (current_.count == 0) rows_.start_row(current_.key);
      rows_.add_value(value);
    }
    current_.add(table_, value, has_ttl_);
  }

  const Table& table_;
  const StorageOptions& storage_;
  TableWriter rows_;
  std::deque<TableWriter> derived_;
  bool has_ttl_;

  // Of the key whose rows are coming.
  KeySummary current_;
  std::uint64_t order_ = 0;
  Origin origin_{};
  std::string row_;
};

}  // namespace

void gather(const OperatorPlan& plan, SortedRows& rows, PartitionWriter& out,
            const RewriteOptions& options) {
  std::optional<Importer> importer;
  while (const Record* row = rows.next()) {
    throw_if_stopped(options.stop);
    const Table& table = plan.tables.at(load_be<std::uint16_t>(row->key.data()));
    const ByteView key = row->key.substr(table_tag_size);
    if (table.import == nullptr) {
      out.add(table, {key, row->value});
      continue;
    }
    if (!importer || &importer->table() != &table) {
      if (importer) importer->end_key();
      importer.emplace(plan, table, out, options.storage);
    }
    importer->add(key, row->value);
  }
  if (importer) importer->end_key();
}

}  // namespace statekeep::rewriting
