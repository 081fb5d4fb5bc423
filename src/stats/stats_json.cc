#include <fmt/format.h>

#include "query/diagnosis.h"
#include "statekeep/stats.h"

namespace statekeep {
namespace {

void add_sizes(Json& json, const PartitionStats& part) {
  json.set("rows", part.rows);
  json.set("bytes", part.bytes);
  json.set("replayDepth", part.replay_depth);
  json.set("files", part.files);
  json.set("emptyFiles", part.empty_files);
  json.set("diskBytes", part.disk_bytes);
}

Json partition_json(const PartitionStats& part) {
  Json json = Json::object({{"partition", part.partition}});
  add_sizes(json, part);
  json.set("health", part.health);
  return json;
}

Json key_json(const LargeKey& large) {
  return Json::object({{"partition", large.partition},
                       {"family", large.family.empty() ? Json() : Json(large.family)},
                       {"key", large.key},
                       {"bytes", large.bytes},
                       {"rows", large.rows},
                       {"growthBytes", large.growth_bytes}});
}

Json batch_json(const BatchStats& batch) {
  return Json::object({{"batchId", batch.batch_id},
                       {"rows", batch.rows},
                       {"updates", batch.updates},
                       {"removals", batch.removals},
                       {"bytesWritten", batch.bytes_written}});
}

Json store_json(const StoreStats& store) {
  Json json = Json::object({{"operatorId", store.operator_id},
                            {"operatorName", store.operator_name},
                            {"stateStoreName", store.store_name}});
  add_sizes(json, store.total);
  json.set("skew", Json::parse(fmt::format("{:.3f}", store.skew)));
  json.set("partitions", Json::array(store.partitions, partition_json));
  json.set("largestKeys", Json::array(store.largest_keys, key_json));
  json.set("growingKeys", Json::array(store.growing_keys, key_json));
  json.set("growthSince", store.growth_since);
  json.set("growth", Json::array(store.growth, batch_json));
  return json;
}

Json not_evicted_json(const NotEvicted& each) {
  return Json::object({{"operatorId", each.operator_id},
                       {"operatorName", each.operator_name},
                       {"reason", each.reason},
                       {"text", each.text}});
}

}  // namespace

std::string to_json(const Stats& stats) {
  return Json::object({{"batches", Json::array(stats.batches, [](BatchId id) { return id; })},
                       {"stores", Json::array(stats.stores, store_json)},
                       {"notEvicted", Json::array(stats.not_evicted, not_evicted_json)},
                       {"verify", report_json(stats.health)}})
      .dump_indented();
}

}  // namespace statekeep
