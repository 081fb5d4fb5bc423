#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <future>
#include <stop_token>
#include <string>

#include "statekeep/repair.h"
#include "statekeep/rewrite.h"

namespace statekeep::python {

namespace nb = nanobind;

void choose_python_wording();
void bind_reads(nb::module_& module);
void bind_reports(nb::module_& module);
void bind_rewrite(nb::module_& module);
void bind_migration(nb::module_& module);
void bind_operating(nb::module_& module);
void bind_store(nb::module_& module);

/// A call's keyword arguments. None stands for the default.
class Keywords {
 public:
  explicit Keywords(const nb::dict& given) { left_.update(given); }

  template <class T>
  Keywords& take(const char* name, T& target) {
    const nb::object value = left_.attr("pop")(name, nb::none());
    if (!value.is_none() && !nb::try_cast(value, target)) {
      throw nb::type_error((std::string(name) + " cannot be " + nb::repr(value).c_str()).c_str());
    }
    return *this;
  }

  void require_none_left() const {
    if (nb::len(left_) == 0) return;
    throw nb::type_error(
        (std::string("unexpected keyword arguments: ") + nb::repr(left_.keys()).c_str()).c_str());
  }

 private:
  nb::dict left_;
};

/// From `quick`, `deep`, `threads` and `sink`. `endpoint` goes into `storage`.
VerifyOptions verify_options(Keywords& keywords, const std::stop_source& stop,
                             StorageOptions& storage);

struct StoppablePlan {
  Plan plan;
  std::stop_source stop;
};

/// From `file` or `stream`. A task that has no rows for an import gives neither.
RowInput take_rows(Keywords& keywords);

/// `planned` is the path of Migration::planned.
Migration parse_migration(const std::string& planned, const std::string& text);

/// Runs work(stop token) on a thread of its own, without the GIL. On Ctrl-C it asks the work to
/// stop, and raises KeyboardInterrupt when it has.
template <class Work>
auto interruptible(const Work& work, const std::stop_source& stop = {}) {
  auto result = std::async(std::launch::async, [&] { return work(stop.get_token()); });
  const auto wait = [&] {
    const nb::gil_scoped_release released;
    return result.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
  };
  while (!wait()) {
    if (PyErr_CheckSignals() == 0) continue;
    std::stop_source(stop).request_stop();
    while (!wait()) {
    }
    throw nb::python_error();
  }
  return result.get();
}

}  // namespace statekeep::python
