// Monitoring and backups.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>

#include "base/errors.h"
#include "base/moments.h"
#include "binding.h"
#include "statekeep/backup.h"

namespace statekeep::python {
namespace {

StorageOptions storage_of(Keywords& keywords) {
  StorageOptions storage;
  keywords.take("endpoint", storage.endpoint)
      .take("max_requests", storage.max_requests)
      .take("encryption", storage.encryption);
  return storage;
}

std::pair<std::string, std::string> check_all(const std::string& root, const nb::dict& given) {
  Keywords keywords(given);
  const std::stop_source stop;
  StorageOptions storage = storage_of(keywords);
  MonitorOptions options{verify_options(keywords, stop, storage)};
  std::optional<std::string> max_age;
  keywords.take("max_age", max_age).require_none_left();
  try {
    if (max_age) options.max_age_ms = parse_span(*max_age);
  } catch (const Malformed& fault) {
    throw nb::value_error(("max_age: " + std::string(fault.what())).c_str());
  }
  return interruptible(
      [&](const std::stop_token&) {
        const Location place = locate(root, storage);
        const auto all =
            holds_backups(place) ? verify_backups(place, options) : verify_all(place, options);
        return std::pair(to_json(all), to_prometheus(all));
      },
      stop);
}

std::string take_backup(const Checkpoint& checkpoint, const std::string& destination,
                        const nb::dict& given) {
  Keywords keywords(given);
  const StorageOptions storage = storage_of(keywords);
  BackupOptions options;
  keywords.take("keep", options.keep).take("threads", options.threads).require_none_left();
  return interruptible([&](const std::stop_token& stop) {
    options.stop = stop;
    return to_json(backup(checkpoint, locate(destination, storage), options));
  });
}

std::pair<std::string, std::vector<std::string>> list_all(const std::string& destination,
                                                          const nb::dict& given) {
  Keywords keywords(given);
  const StorageOptions storage = storage_of(keywords);
  std::vector<std::string> warnings;
  std::string text = interruptible([&](const std::stop_token&) {
    return to_json(list_backups(locate(destination, storage),
                                [&](const std::string& message) { warnings.push_back(message); }));
  });
  return {std::move(text), std::move(warnings)};
}

// A plan if there is a checkpoint to replace, and otherwise the report.
std::variant<std::string, StoppablePlan> restore_to(
    const std::string& destination, const std::variant<std::string, Checkpoint>& target,
    const nb::dict& given) {
  Keywords keywords(given);
  const std::stop_source stop;
  StorageOptions storage = storage_of(keywords);
  RestoreOptions options{.verify = verify_options(keywords, stop, storage)};
  keywords.take("backup_id", options.backup_id)
      .take("at", options.at)
      .take("accept_sink_effects", options.accept_sink_effects)
      .require_none_left();
  return interruptible(
      [&](const std::stop_token&) -> std::variant<std::string, StoppablePlan> {
        const Location from = locate(destination, storage);
        if (const auto* replaced = std::get_if<Checkpoint>(&target))
          return StoppablePlan{plan_restore(from, *replaced, options), stop};
        return to_json(restore(from, locate(std::get<std::string>(target), storage), options));
      },
      stop);
}

}  // namespace

void bind_operating(nb::module_& module) {
  module.def("verify_all", check_all);
  module.def("backup", take_backup);
  module.def("list_backups", list_all);
  module.def("restore", restore_to);
}

}  // namespace statekeep::python
