// Reports cross as the JSON that the command line prints.
#include <nanobind/stl/pair.h>

#include "base/text.h"
#include "binding.h"
#include "statekeep/backup.h"
#include "statekeep/erase.h"
#include "statekeep/progress.h"
#include "statekeep/repair.h"
#include "statekeep/stats.h"
#include "statekeep/storage.h"

namespace statekeep::python {
namespace {

template <class Work>
auto checking(const nb::dict& given, const Work& work) {
  Keywords keywords(given);
  const std::stop_source stop;
  StorageOptions storage;
  const VerifyOptions options = verify_options(keywords, stop, storage);
  keywords.require_none_left();
  return interruptible([&](const std::stop_token&) { return work(options); }, stop);
}

StoppablePlan make_plan(const Checkpoint& checkpoint, const std::string& command,
                        const nb::dict& given) {
  Keywords keywords(given);
  const std::stop_source stop;
  StorageOptions storage;
  const VerifyOptions options = verify_options(keywords, stop, storage);
  RepairOptions repair{options};
  GcOptions gc{options};
  BatchId to_batch = -1;
  bool to_spark = false;
  bool reuses_ids = false;
  keywords.take("query_id", repair.query_id)
      .take("relocate", repair.relocate)
      .take("zip_version", repair.zip_version);
  keywords.take("retain_batches", gc.retain_batches)
      .take("free_kept", gc.free_kept)
      .take("to_batch", to_batch)
      .take("reuse_batch_ids", reuses_ids)
      .take("to_spark", to_spark);
  std::optional<std::string> backups;
  keywords.take("from_backup", backups);
  OffsetsEdit edit;
  keywords.take("source", edit.source)
      .take("set", edit.set)
      .take("reset", edit.reset)
      .take("add_source", edit.add_source)
      .take("remove_source", edit.remove_source);
  EraseOptions erase{.verify = options, .storage = storage};
  keywords.take("where", erase.where);
  erase.keys = take_rows(keywords);
  keywords.require_none_left();
  const auto plan = [&](const std::stop_token&) {
    if (command == "offsets") return plan_offsets(checkpoint, edit, options);
    if (command == "watermark") return plan_watermark(checkpoint, edit.set.value(), options);
    if (command == "erase") return plan_erase(checkpoint, erase);
    if (backups) return plan_repair_from_backup(checkpoint, locate(*backups, storage), repair);
    if (command == "repair") return plan_repair(checkpoint, repair);
    if (command == "rewind") {
      return plan_rewind(checkpoint, to_batch, options,
                         reuses_ids ? BatchIds::reuse : BatchIds::move_forward);
    }
    if (command == "switch-provider") {
      return plan_switch_provider(checkpoint, to_spark ? Vendor::spark : Vendor::statekeep,
                                  options);
    }
    if (command == "compact") return plan_compact(checkpoint, options);
    return command == "gc" ? plan_gc(checkpoint, gc) : plan_undo(checkpoint, options);
  };
  return {interruptible(plan, stop), stop};
}

}  // namespace

VerifyOptions verify_options(Keywords& keywords, const std::stop_source& stop,
                             StorageOptions& storage) {
  bool quick = false;
  bool deep = false;
  VerifyOptions options{.stop = stop.get_token()};
  keywords.take("quick", quick).take("deep", deep).take("threads", options.threads);
  std::optional<std::string> sink;
  keywords.take("sink", sink).take("endpoint", storage.endpoint);
  if (sink) options.sink = locate(*sink, storage);
  if (quick && deep) throw nb::value_error("quick and deep cannot be used together");
  if (quick || deep) options.depth = quick ? Depth::quick : Depth::deep;
  return options;
}

void bind_reports(nb::module_& module) {
  module.def("inspect", [](const Checkpoint& checkpoint) {
    return interruptible([&](const std::stop_token&) { return to_json(inspect(checkpoint)); });
  });
  module.def("progress", [](const Checkpoint& checkpoint) {
    return interruptible(
        [&](const std::stop_token&) { return to_json(query_progress(checkpoint)); });
  });
  module.def("verify", [](const Checkpoint& checkpoint, const nb::dict& given) {
    return checking(
        given, [&](const VerifyOptions& options) { return to_json(verify(checkpoint, options)); });
  });
  module.def("verify_part",
             [](const Checkpoint& checkpoint, int part, int parts, const nb::dict& given) {
               return checking(given, [&](const VerifyOptions& options) {
                 return verify_part(checkpoint, part, parts, options);
               });
             });
  module.def("merge_parts",
             [](const Checkpoint& checkpoint, const std::vector<std::string>& parts) {
               return to_json(merge_parts(checkpoint, parts));
             });
  module.def("stats", [](const Checkpoint& checkpoint, const std::optional<std::string>& memory,
                         const nb::dict& given) {
    const auto bytes = memory ? parse_size(*memory) : std::nullopt;
    if (memory && !bytes) throw nb::value_error("memory is a size such as 512m or 4g");
    return checking(given, [&](const VerifyOptions& options) {
      const Stats found = stats(checkpoint, options, bytes);
      return std::pair(to_json(found), to_html(found));
    });
  });

  nb::class_<StoppablePlan>(module, "Plan")
      .def("json", [](const StoppablePlan& self) { return to_json(self.plan); })
      .def("apply", [](const StoppablePlan& self, bool force, bool accept_sink_effects) {
        return interruptible(
            [&](const std::stop_token&) {
              return to_json(self.plan.apply({force, accept_sink_effects}));
            },
            self.stop);
      });
  module.def("plan", make_plan);
  module.def("lease", [](const std::string& location, const std::string& endpoint, bool breaks) {
    return interruptible([&](const std::stop_token&) {
      const auto [file_system, path] = locate(location, {endpoint});
      return breaks ? break_lease(path, file_system) : lease_holder(path, file_system);
    });
  });
}

}  // namespace statekeep::python
