// Remedies as text, and findings as JSON.

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/wording.h"
#include "checkpoint/batches.h"
#include "query/diagnosis.h"

namespace statekeep {
namespace {

constexpr std::array command_names = {"verify",  "read",    "repair",   "rewind",
                                      "rewrite", "offsets", "watermark"};

const char* name_of(Restart restart) {
  return std::array{"yes", "unsafely", "no"}.at(static_cast<std::size_t>(restart));
}

Json value_json(const Remedy::Value& value) {
  return std::visit([](const auto& each) { return Json(each); }, value);
}

template <class Enum>
Enum parse_enum(const Json& json, Enum last) {
  if (json.integer() < 0 || json.integer() > static_cast<int>(last))
    throw Malformed("a number is out of range");
  return static_cast<Enum>(json.integer());
}

Remedy parse_remedy(const Json& json) {
  const auto* name = std::ranges::find(command_names, json.at("command").string());
  if (name == command_names.end()) throw Malformed("the command is unknown");
  Remedy remedy{static_cast<Remedy::Command>(name - command_names.begin())};
  const Json& options = json.at("options");
  for (const std::string& option : options.names()) {
    const Json& value = options.at(option);
    Remedy::Value& parsed = remedy.options.emplace_back(option, true).second;
    if (value.is_string()) parsed = value.string();
    if (!value.is_string() && value.dump() != "true") parsed = value.integer();
  }
  return remedy;
}

}  // namespace

std::string remedy_text(const std::string& checkpoint, const Remedy& remedy) {
  return wording().call(command_names.at(static_cast<std::size_t>(remedy.command)), checkpoint,
                        remedy.options);
}

Json remedy_json(const std::string& checkpoint, const Remedy& remedy) {
  Json options = Json::object();
  for (const auto& [name, value] : remedy.options) options.set(name, value_json(value));
  return Json::object({{"command", command_names.at(static_cast<std::size_t>(remedy.command))},
                       {"checkpoint", checkpoint},
                       {"options", options}});
}

Json finding_json(const std::string& checkpoint, const Finding& finding) {
  return Json::object({
      {"severity", finding.is_damage ? "damage" : "warning"},
      {"kind", finding.kind},
      {"condition", finding.condition.empty() ? Json() : Json(finding.condition)},
      {"file", finding.file},
      {"cause", finding.cause},
      {"batches", ranges_json(finding.batches)},
      {"restart", name_of(finding.restart)},
      {"fix", finding.fix},
      {"advice", finding.advice},
      {"remedy", finding.remedy ? remedy_json(checkpoint, *finding.remedy) : Json()},
  });
}

Json report_json(const VerifyReport& report) {
  const auto condition_json = [](const RestartCondition& each) {
    return Json::object({{"kind", each.kind}, {"text", each.text}});
  };
  return Json::object({
      {"willRestart", report.restart == Restart::yes},
      {"restart", name_of(report.restart)},
      {"conditions", Json::array(report.conditions, condition_json)},
      {"newestLoadableBatch", report.newest_loadable_batch()},
      {"damaged", report.has_damage()},
      {"committedBatches", range_json(report.committed_batches)},
      {"loadableBatches", ranges_json(report.loadable_batches)},
      {"findings",
       Json::array(report.findings,
                   [&](const Finding& each) { return finding_json(report.checkpoint, each); })},
      {"depth", std::array{"quick", "files", "deep"}.at(static_cast<std::size_t>(report.depth))},
      {"filesChecked", report.files_checked},
      {"bytesChecked", report.bytes_checked},
      {"unprotectedFiles", Json::array(report.unprotected_files, std::identity())},
  });
}

Json diagnosis_json(const Diagnosis& found) {
  return Json::object({
      {"kind", static_cast<int>(found.kind)},
      {"isDamage", found.is_damage},
      {"restart", static_cast<int>(found.restart)},
      {"condition", found.condition},
      {"file", found.file},
      {"cause", found.cause},
      {"batches", ranges_json(found.batches)},
      {"action", static_cast<int>(found.action)},
      {"advice", found.advice},
      {"remedy", found.remedy ? remedy_json("", *found.remedy) : Json()},
      {"onlyIf", found.only_if},
      {"alike", found.alike},
  });
}

Diagnosis parse_diagnosis(const Json& json) {
  Diagnosis found{.kind = parse_enum(json.at("kind"), FindingKind::sink_behind),
                  .is_damage = json.at("isDamage").boolean(),
                  .restart = parse_enum(json.at("restart"), Restart::no),
                  .action = parse_enum(json.at("action"), RepairAction::recount),
                  .alike = json.at("alike").integer()};
  found.condition = json.at("condition").string();
  found.file = json.at("file").string();
  found.cause = json.at("cause").string();
  found.advice = json.at("advice").string();
  found.only_if = json.at("onlyIf").string();
  for (const Json& range : json.at("batches").items())
    found.batches.push_back({range.at("first").integer(), range.at("last").integer()});
  if (const Json* remedy = json.find("remedy")) found.remedy = parse_remedy(*remedy);
  return found;
}

}  // namespace statekeep
