#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "export/formulas.h"
#include "export/value_text.h"

namespace statekeep {
namespace {

// Deeper structs stay JSON, where a null one differs from one that holds only nulls.
constexpr int opened_levels = 1;

class CsvEncoder final : public Encoder {
 public:
  CsvEncoder(const Schema& schema, Output& output)
      : output_(output), on_terminal_(output.is_terminal()) {
    for (std::string& name : flat_names(schema, opened_levels)) {
      if (!header_.empty()) header_ += ',';
      append_field(header_, name, true);
    }
    header_ += '\n';
  }

  WriteStep encode(const Batches& batches) override {
    std::string text;
    std::string field;
    for (const auto& batch : batches) {
      const auto columns = flat_columns(*batch, opened_levels);
      for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
        for (const auto& column : columns) {
          if (!column->IsNull(row)) {
            field.clear();
            append_text(field, *column, row);
            append_field(text, field,
                         column->type_id() == arrow::Type::STRING ||
                             column->type_id() == arrow::Type::BINARY);
          }
          text += ',';
        }
        text.back() = '\n';
      }
    }
    return [this, text = std::move(text)] {
      output_.write(std::exchange(header_, {}));
      output_.write(text);
    };
  }

 private:
  // Null is nothing at all, so the empty string is quoted.
  void append_field(std::string& out, std::string& field, bool is_free_text) const {
    if (is_free_text && needs_apostrophe(field)) field.insert(0, 1, '\'');
    if (on_terminal_) field = printable(field);
    const auto is_special = [](char c) {
      return c == '"' || c == ',' || c == ';' || static_cast<unsigned char>(c) < ' ';
    };
    if (!field.empty() && std::ranges::none_of(field, is_special)) {
      out += field;
      return;
    }
    out += '"';
    for (const char c : field) out.append(c == '"' ? 2 : 1, c);
    out += '"';
  }

  Output& output_;
  bool on_terminal_;
  std::string header_;
};

}  // namespace

std::unique_ptr<Encoder> make_csv_encoder(const Schema& schema, Output& output) {
  return std::make_unique<CsvEncoder>(schema, output);
}

}  // namespace statekeep
