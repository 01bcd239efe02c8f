#include "daemon/history/unsaved.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <filesystem>

#include "common/files.hpp"
#include "protocol/codec.hpp"

namespace gpuwatt::store {
namespace {

constexpr mode_t kUnsavedMode = 0600;

// Rows are arrays, since there may be 32,768 of them. A later format may only append to them.
Json batch_json(const Batch& batch) {
  Json json{{"events", encode(batch.events)}, {"moves", encode(batch.moves)}};
  for (const auto& card : batch.cards) json["cards"].push_back(encode(*card.gpu));
  for (const SampleRow& row : batch.samples)
    json["samples"].push_back({row.card, unix_ms(row.time), row.throttle, row.amounts, row.gauges});
  for (const auto& [card, account, first, last, energy, estimated] : batch.usage) {
    json["usage"].push_back({card, unix_ms(first), unix_ms(last), energy, estimated.to_ulong(), account.kind,
                             account.user, account.program, account.job});
  }
  for (const Watch& watch : batch.all_watches())
    json["watches"].push_back({watch.card, unix_ms(watch.from), unix_ms(watch.to), watch.resting});
  return json;
}

/// Throws at whatever batch_json() would not have written.
Batch batch_of(Json json) {
  Batch batch{.events = decode<std::vector<Event>>(json.at("events")),
              .moves = decode<std::vector<std::vector<GpuMove>>>(json.at("moves"))};
  for (const Json& card : json["cards"]) batch.cards.push_back({std::make_shared<const Gpu>(decode<Gpu>(card))});
  const auto card_in = [&](const Json& row) {
    return static_cast<std::int32_t>(&batch.cards.at(row.at(0).get<std::size_t>()) - batch.cards.data());
  };
  const auto time = [](const Json& value) { return WallTime(Duration(value.get<std::int64_t>())); };
  for (const Json& row : json["samples"])
    batch.samples.push_back({time(row.at(1)), row.at(3), card_in(row), row.at(2), row.at(4)});
  for (const Json& row : json["usage"]) {
    const Account account{row.at(5), row.at(6), row.at(7), row.at(8)};
    batch.usage.push_back(
        {card_in(row), account, time(row.at(1)), time(row.at(2)), row.at(3), row.at(4).get<std::uint64_t>()});
  }
  for (const Json& row : json["watches"])
    batch.watches.push_back({card_in(row), row.at(3), time(row.at(1)), time(row.at(2))});
  return batch;
}

}  // namespace

Status set_aside(const std::string& history_path, const Batch& batch, WallTime now) {
  std::string path;
  for (; path.empty() || path_exists(path); now += 1ms) path = fmt::format("{}.unsaved-{}", history_path, unix_ms(now));
  Status saved = replace_file(path, dump_json(batch_json(batch)), kUnsavedMode);
  if (!saved) Descriptor::open(path, O_WRONLY | O_CREAT, kUnsavedMode);
  return saved;
}

std::vector<std::string> unsaved_files(const std::string& history_path) {
  const std::filesystem::path history = std::filesystem::absolute(history_path);
  std::vector<std::string> paths;
  for (const std::string& name : list_folder(history.parent_path())) {
    if (name.starts_with(history.filename().string() + ".unsaved-") && !name.ends_with(".new"))
      paths.push_back(history.parent_path() / name);
  }
  return paths;
}

std::optional<Batch> read_unsaved(const std::string& path) {
  const auto text = read_file(path);
  try {
    return text ? std::optional(batch_of(Json::parse(*text))) : std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace gpuwatt::store
