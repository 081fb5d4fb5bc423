#include "backup/manifest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <array>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "checkpoint/erasures.h"
#include "checkpoint/journal.h"
#include "checkpoint/paths.h"
#include "format/versioned_text.h"

namespace statekeep::backups {
namespace {

constexpr std::size_t hash_size = 32;

std::string hash_of(std::string_view text) {
  return object_of(file_in_memory(std::string(text))).sha256;
}

std::optional<std::int64_t> optional_number(const Json& json, std::string_view name) {
  const Json* found = json.find(name);
  return found == nullptr ? std::nullopt : std::optional(found->integer());
}

Object parse_object(const Json& json) {
  const std::string& hash = json.at("sha256").string();
  const auto size = parse_index(json.at("size").dump());
  if (!size || hash.size() != 2 * hash_size ||
      hash.find_first_not_of("0123456789abcdef") != std::string::npos)
    throw Malformed("a file has no sound size and hash");
  return {hash, static_cast<std::uint64_t>(*size)};
}

}  // namespace

Object object_of(std::shared_ptr<const ReadableFile> file) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state(EVP_MD_CTX_new(),
                                                                      EVP_MD_CTX_free);
  const auto require = [](int result) {
    if (result != 1) throw std::runtime_error("OpenSSL cannot compute SHA-256");
  };
  require(state ? EVP_DigestInit_ex(state.get(), EVP_sha256(), nullptr) : 0);
  FileStream in(std::move(file));
  for (ByteView bytes; !(bytes = in.peek(1)).empty(); in.skip(bytes.size()))
    require(EVP_DigestUpdate(state.get(), bytes.data(), bytes.size()));
  std::array<unsigned char, hash_size> hash{};
  require(EVP_DigestFinal_ex(state.get(), hash.data(), nullptr));
  return {fmt::format("{:02x}", fmt::join(hash, "")), in.offset()};
}

void Manifest::add_up() {
  info.files = std::ssize(files);
  info.bytes = 0;
  for (const auto& [path, object] : files) info.bytes += object.size;
}

Manifest parse_manifest(std::string_view text) {
  const std::vector<std::string_view> lines = split_lines(text);
  if (lines.size() < 3) throw Malformed("the manifest is cut short");
  parse_version(lines[0], 1, "manifest");
  if (lines.back() !=
      hash_of(text.substr(0, static_cast<std::size_t>(lines.back().data() - text.data()))))
    throw Malformed("the manifest does not match the hash at its end");
  const Json header = Json::parse(lines[1]);
  const auto batch = parse_index(header.at("batchId").dump());
  if (!batch) throw Malformed("the manifest has no sound batch id");
  Manifest manifest{{.created_ms = header.at("createdMs").integer(),
                     .checkpoint = header.at("checkpoint").string(),
                     .batch_id = *batch,
                     .batch_timestamp_ms = optional_number(header, "batchTimestampMs")},
                    optional_number(header, "commitWrittenMs"),
                    optional_number(header, "lastErasureMs")};
  for (std::size_t i = 2; i + 1 < lines.size(); ++i) {
    const Json json = Json::parse(lines[i]);
    manifest.files[inside_path(json.at("path").string())] = parse_object(json);
  }
  manifest.add_up();
  return manifest;
}

std::string format_manifest(const Manifest& manifest) {
  const BackupInfo& info = manifest.info;
  std::string text = "v1\n" +
                     Json::object({{"createdMs", info.created_ms},
                                   {"checkpoint", info.checkpoint},
                                   {"batchId", info.batch_id},
                                   {"batchTimestampMs", info.batch_timestamp_ms},
                                   {"commitWrittenMs", manifest.commit_written_ms},
                                   {"lastErasureMs", manifest.last_erasure_ms}})
                         .dump() +
                     '\n';
  for (const auto& [path, object] : manifest.files) {
    text +=
        Json::object({{"path", path}, {"size", object.size}, {"sha256", object.sha256}}).dump() +
        '\n';
  }
  return text + hash_of(text);
}

std::set<std::string> Manifest::folders_in(std::string_view parent) const {
  const std::string prefix = join_path(parent, "");
  std::set<std::string> names;
  for (const auto& [path, object] : files) {
    const std::size_t end = path.find('/', prefix.size());
    if (path.starts_with(prefix) && end != std::string::npos)
      names.insert(path.substr(prefix.size(), end - prefix.size()));
  }
  return names;
}

// Not only the newest is asked, since a restored checkpoint has no record of erasures.
std::optional<std::int64_t> erasure_after(const Manifest& manifest, std::span<const Manifest> all) {
  std::optional<std::int64_t> latest;
  for (const Manifest& each : all) {
    if (each.info.id > manifest.info.id) latest = std::max(latest, each.last_erasure_ms);
  }
  return latest > manifest.last_erasure_ms ? latest : std::nullopt;
}

std::optional<std::int64_t> commit_written_ms(const Checkpoint& checkpoint, BatchId batch) {
  const auto time =
      checkpoint.file_system()->modified_at(join_path(Paths(checkpoint).commits(), batch));
  if (!time) return std::nullopt;
  return std::chrono::floor<std::chrono::milliseconds>(time->time_since_epoch()).count();
}

std::optional<std::int64_t> last_erasure_ms(const Checkpoint& checkpoint) {
  const std::vector<ErasureRecord> erasures = read_erasures(checkpoint);
  return erasures.empty() ? std::nullopt : std::optional(erasures.back().time_ms);
}

}  // namespace statekeep::backups
