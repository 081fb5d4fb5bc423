#include "binding.h"
#include "statekeep/storage.h"

namespace statekeep::python {
namespace {

// A checkpoint's names need not be UTF-8.
nb::object text(const std::string& bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()),
                                        "backslashreplace"));
}

void raise_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object raised = nb::module_::import_("statekeep.errors")
                                  .attr("of_kind")(static_cast<int>(error.kind()))(
                                      error.condition(), text(error.file()), text(error.cause()),
                                      text(error.next_step()));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

}  // namespace
}  // namespace statekeep::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  namespace python = statekeep::python;
  namespace nb = nanobind;
  python::choose_python_wording();
  nb::set_leak_warnings(false);
  nb::register_exception_translator(python::raise_error);
  module.attr("version") = STATEKEEP_VERSION;

  nb::class_<statekeep::Checkpoint>(module, "Checkpoint")
      .def_prop_ro("path", &statekeep::Checkpoint::path);
  module.def("open", [](const std::string& location, const std::string& endpoint, int max_requests,
                        const std::string& encryption) {
    return python::interruptible([&](const std::stop_token&) {
      return statekeep::open_checkpoint(location, {endpoint, max_requests, encryption});
    });
  });
  python::bind_reads(module);
  python::bind_reports(module);
  python::bind_rewrite(module);
  python::bind_migration(module);
  python::bind_operating(module);
  python::bind_store(module);
}
