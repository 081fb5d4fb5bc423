#include "statekeep/rewrite.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "base/text.h"
#include "binding.h"
#include "format/codec.h"
#include "rewrite/job.h"

namespace statekeep::python {
namespace {

using rewriting::Job;
using Texts = std::vector<std::string>;

Import import_of(const nb::dict& given, const StorageOptions& storage) {
  Keywords keywords(given);
  Import import{take_rows(keywords)};
  std::optional<std::string> schema_from;
  keywords.take("operator_id", import.operator_id)
      .take("store_name", import.store_name)
      .take("state_var_name", import.state_var_name)
      .take("read_registered_timers", import.registered_timers)
      .take("key_schema", import.key_schema)
      .take("value_schema", import.value_schema)
      .take("schema_from", schema_from)
      .take("mapping", import.mapping);
  if (schema_from) import.schema_from = open_checkpoint(*schema_from, storage);
  return import;
}

void take_names(Keywords& keywords, RewriteOptions& options) {
  std::optional<std::string> provider;
  std::optional<std::string> codec;
  std::optional<std::string> memory;
  keywords.take("provider", provider).take("codec", codec).take("memory", memory);
  if (provider && provider != "hdfs" && provider != "rocksdb")
    throw nb::value_error("the provider is hdfs or rocksdb");
  if (provider) options.provider = provider == "hdfs" ? Backend::memory : Backend::rocksdb;
  if (codec) options.codec = codec_named(*codec);
  if (codec && !options.codec) throw nb::value_error("the codec is lz4, zstd, snappy or lzf");
  if (memory) options.memory_bytes = parse_size(*memory);
  if (memory && !options.memory_bytes) throw nb::value_error("memory is a size such as 512m or 4g");
}

// The dict owns the streams, so it must outlive the options.
RewriteOptions options_of(const nb::dict& given, BatchId& pinned_batch) {
  Keywords keywords(given);
  RewriteOptions options;
  std::vector<nb::dict> imports;
  std::optional<nb::dict> deletion;
  std::optional<std::string> sink;
  bool reuses_ids = false;
  std::optional<std::pair<std::string, std::string>> migration;
  take_names(keywords, options);
  keywords.take("batch_id", options.batch_id)
      .take("pinned_batch_id", pinned_batch)
      .take("accept_sink_effects", options.accept_sink_effects)
      .take("checkpoint_format", options.checkpoint_format)
      .take("zip_version", options.zip_version)
      .take("partitions", options.partitions)
      .take("reset_operators", options.reset_operators)
      .take("threads", options.threads)
      .take("endpoint", options.storage.endpoint)
      .take("encryption", options.storage.encryption)
      .take("max_requests", options.storage.max_requests)
      .take("sink", sink)
      .take("reuse_batch_ids", reuses_ids)
      .take("imports", imports)
      .take("delete_keys", deletion)
      .take("migration", migration)
      .require_none_left();
  if (migration) options.migration = parse_migration(migration->first, migration->second);
  if (sink) options.sink = locate(*sink, options.storage);
  if (reuses_ids) options.batch_ids = BatchIds::reuse;
  for (const nb::dict& import : imports)
    options.imports.push_back(import_of(import, options.storage));
  if (deletion) {
    Keywords keys(*deletion);
    keys.take("operator_id", options.deletions.emplace_back(take_rows(keys)).operator_id);
  }
  return options;
}

struct StoppableJob {
  nb::dict given;
  std::stop_source stop;
  std::unique_ptr<Job> job;

  template <class Step>
  auto run(const Step& step) const {
    return interruptible([&](const std::stop_token&) { return step(*job); }, stop);
  }
};

StoppableJob make_job(const Checkpoint& source, const std::string& target, const nb::dict& given,
                      const std::pair<BatchId, std::string>& ticket) {
  StoppableJob made{given};
  BatchId pinned = 0;
  RewriteOptions options = options_of(given, pinned);
  options.stop = made.stop.get_token();
  made.job = interruptible([&](const std::stop_token&) {
    return std::make_unique<Job>(source, locate(target, options.storage), options,
                                 rewriting::Ticket{ticket.first, ticket.second});
  });
  return made;
}

std::string rewrite_here(const Checkpoint& source, const std::string& target,
                         const nb::dict& given) {
  rewriting::Ticket ticket;
  RewriteOptions options = options_of(given, ticket.batch_id);
  const std::stop_source stop;
  options.stop = stop.get_token();
  const auto work = [&](const std::stop_token&) {
    ticket.token = rewriting::new_ticket(source, options).token;
    return to_json(Job(source, locate(target, options.storage), options, ticket).run());
  };
  return interruptible(work, stop);
}

}  // namespace

RowInput take_rows(Keywords& keywords) {
  RowInput rows;
  nb::object capsule;
  keywords.take("file", rows.file).take("stream", capsule);
  if (!capsule) return rows;
  rows.stream =
      static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"));
  if (rows.stream == nullptr) throw nb::python_error();
  return rows;
}

void bind_rewrite(nb::module_& module) {
  module.def("rewrite", rewrite_here);
  module.def(
      "rewrite_ticket",
      [](const Checkpoint& source, std::optional<BatchId> batch) {
        const rewriting::Ticket ticket = interruptible([&](const std::stop_token&) {
          return rewriting::new_ticket(source, {.batch_id = batch});
        });
        return std::pair(ticket.batch_id, ticket.token);
      },
      nb::arg(), nb::arg().none());
  module.def("rewrite_job", make_job);
  nb::class_<StoppableJob>(module, "RewriteJob")
      .def("begin",
           [](const StoppableJob& self) { return self.run([](Job& job) { return job.begin(); }); })
      .def("spread",
           [](const StoppableJob& self, int part, int parts) {
             return self.run([&](Job& job) { return job.spread_shared({part, parts}); });
           })
      .def("gather",
           [](const StoppableJob& self, int part, int parts, const Texts& spread) {
             return self.run([&](Job& job) { return job.gather_shared({part, parts}, spread); });
           })
      .def("finish",
           [](const StoppableJob& self, const Texts& outcomes, const Texts& notes) {
             return self.run([&](Job& job) {
               return to_json(job.finish(rewriting::merged_outcomes(outcomes), notes));
             });
           })
      .def("abandon", [](const StoppableJob& self) { self.run([](Job& job) { job.abandon(); }); });
}

}  // namespace statekeep::python
