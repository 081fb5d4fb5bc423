#include "statekeep/rewrite.h"

#include "base/json.h"
#include "rewrite/job.h"

namespace statekeep {
namespace {

void require_one_source(const RowInput& rows) {
  if (rows.file.empty() != (rows.stream == nullptr)) return;
  throw request_error(condition::option_empty, "rows come from one file or from one stream",
                      "give the path of a file");
}

}  // namespace

RewriteReport rewrite(const Checkpoint& source, const Location& target,
                      const RewriteOptions& options) {
  for (const Import& import : options.imports) require_one_source(import.rows);
  for (const KeyDeletion& deletion : options.deletions) require_one_source(deletion.keys);
  return rewriting::Job(source, target, options, rewriting::new_ticket(source, options)).run();
}

std::string to_json(const RewriteReport& report) {
  const auto operator_json = [](const RewrittenOperator& op) {
    return Json::object({{"operatorId", op.id},
                         {"operatorName", op.name},
                         {"partitions", op.partitions},
                         {"rowsKept", op.rows_kept},
                         {"rowsImported", op.rows_imported},
                         {"rowsDeleted", op.rows_deleted},
                         {"keysNotFound", op.keys_not_found}});
  };
  return Json::object({{"target", report.target},
                       {"batchId", report.batch_id},
                       {"operators", Json::array(report.operators, operator_json)},
                       {"bytesSpilled", report.bytes_spilled},
                       {"notes", Json::array(report.notes, std::identity())}})
      .dump_indented();
}

}  // namespace statekeep
