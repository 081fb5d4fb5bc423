#include <arrow/c/abi.h>
#include <nanobind/stl/pair.h>

#include <cstdio>
#include <memory>
#include <mutex>
#include <thread>

#include "binding.h"
#include "statekeep/export.h"
#include "statekeep/read.h"
#include "statekeep/timeline.h"

namespace statekeep::python {
namespace {

// Any thread may pull a stream, and the GIL's holder may be waiting for it. So only the thread that
// made the stream calls into Python.
class Attendant {
 public:
  Attendant() = default;
  Attendant(const Attendant&) = delete;
  Attendant& operator=(const Attendant&) = delete;
  ~Attendant() {
    for (const std::string& message : warnings_)
      std::fprintf(stderr, "statekeep: warning: %s\n", message.c_str());
  }

  void add_warning(const std::string& message) {
    const std::scoped_lock lock(mutex_);
    warnings_.push_back(message);
  }

  void attend() {
    if (std::this_thread::get_id() != owner_) return;
    const nb::gil_scoped_acquire gil;
    std::vector<std::string> warnings;
    {
      const std::scoped_lock lock(mutex_);
      warnings.swap(warnings_);
    }
    for (const std::string& message : warnings) {
      nb::module_::import_("statekeep.errors")
          .attr("warn")(nb::bytes(message.data(), message.size()));
    }
    if (PyErr_CheckSignals() == 0) return;
    if (!is_handed_over) throw nb::python_error();
    PyErr_Clear();  // Arrow's stream can only carry a message.
    throw std::runtime_error("the read was interrupted by a signal (KeyboardInterrupt for Ctrl-C)");
  }

  bool is_handed_over = false;

 private:
  std::thread::id owner_ = std::this_thread::get_id();
  std::mutex mutex_;
  std::vector<std::string> warnings_;
};

struct Stream {
  RowStream rows;
  std::shared_ptr<Attendant> attendant;
};

template <class T>
nb::capsule capsule_of(std::unique_ptr<T> exported, const char* name) {
  return nb::capsule(exported.release(), name, [](void* pointer) noexcept {
    const std::unique_ptr<T> owned(static_cast<T*>(pointer));
    if (owned->release != nullptr) owned->release(owned.get());
  });
}

void take_options(Keywords& keywords, ReadOptions& options) {
  keywords.take("batch_id", options.batch_id)
      .take("operator_id", options.operator_id)
      .take("store_name", options.store_name)
      .take("join_side", options.join_side)
      .take("state_var_name", options.state_var_name)
      .take("read_registered_timers", options.read_registered_timers)
      .take("flatten_collection_types", options.flatten_collection_types)
      .take("key_schema", options.key_schema)
      .take("value_schema", options.value_schema)
      .take("raw", options.raw)
      .take("key", options.key)
      .take("partition", options.partition)
      .take("limit", options.limit)
      .take("verify_checksums", options.verify_checksums)
      .take("file_checksum_thread_pool_size", options.file_checksum_threads)
      .take("skip_damaged_snapshots", options.skip_damaged_snapshots)
      .take("threads", options.threads);
}

Stream start(const Checkpoint& checkpoint, const std::string& question, const nb::dict& given) {
  Keywords keywords(given);
  ReadRequest request;
  std::optional<BatchId> from;
  std::optional<BatchId> to;
  take_options(keywords, request.options);
  if (question == "read") {
    keywords.take("snapshot_start_batch_id", request.snapshot_start_batch_id)
        .take("snapshot_partition_id", request.snapshot_partition_id)
        .take("read_change_feed", request.read_change_feed)
        .take("change_start_batch_id", request.change_start_batch_id)
        .take("change_end_batch_id", request.change_end_batch_id);
  } else {
    keywords.take("from_batch", from).take("to_batch", to);
  }
  bool quick = false;
  if (question == "log") keywords.take("quick", quick);
  keywords.require_none_left();
  if (question == "diff" && !from) throw nb::type_error("from_batch cannot be None");

  const auto attendant = std::make_shared<Attendant>();
  request.options.on_warning = [attendant](const std::string& message) {
    attendant->add_warning(message);
  };
  request.options.on_progress = [attendant](int /*done*/, int /*total*/) { attendant->attend(); };
  const auto open = [&](const std::stop_token& stop) {
    if (question == "log") {
      const VerifyOptions checks{
          quick ? Depth::quick : Depth::files, request.options.threads, {}, stop};
      return timeline_rows(checkpoint, {checks, from, to, request.options.on_warning});
    }
    if (question == "diff") return diff(checkpoint, *from, to, request.options);
    return question == "history" ? history(checkpoint, from, to, request.options)
                                 : read(checkpoint, request);
  };
  return {interruptible(open), attendant};
}

nb::capsule schema_of(const Stream& stream) {
  auto schema = std::make_unique<ArrowSchema>();
  stream.rows.schema(schema.get());
  return capsule_of(std::move(schema), "arrow_schema");
}

nb::object next_batch(Stream& stream) {
  auto array = std::make_unique<ArrowArray>();
  {
    const nb::gil_scoped_release released;
    stream.rows.next(array.get());
  }
  return array->release == nullptr ? nb::none()
                                   : nb::object(capsule_of(std::move(array), "arrow_array"));
}

nb::capsule hand_over(Stream& stream) {
  auto exported = std::make_unique<ArrowArrayStream>();
  stream.attendant->is_handed_over = true;
  std::move(stream.rows).into_arrow(exported.get());
  return capsule_of(std::move(exported), "arrow_array_stream");
}

std::int64_t export_rows(Stream& stream, const std::string& format_name, const std::string& path) {
  const auto format = export_format_named(format_name);
  if (!format) throw nb::value_error("the format is one of table, jsonl, csv, parquet and arrow");
  const nb::gil_scoped_release released;
  return export_to_file(std::move(stream.rows), *format, path).rows;
}

}  // namespace

void bind_reads(nb::module_& module) {
  nb::class_<Stream>(module, "Stream")
      .def_prop_ro("batch_id", [](const Stream& stream) { return stream.rows.batch_id(); })
      .def_prop_ro("partitions", [](const Stream& stream) { return stream.rows.partitions(); })
      .def("schema", schema_of)
      .def("next", next_batch)
      .def("hand_over", hand_over)
      .def("export", export_rows);
  module.def("start", start);
  module.def("batch_at", [](const Checkpoint& checkpoint, const std::string& time, bool or_oldest) {
    const BatchAtTime found = interruptible(
        [&](const std::stop_token&) { return batch_at(checkpoint, time, or_oldest); });
    return std::pair(found.batch_id, found.explanation);
  });
}

}  // namespace statekeep::python
