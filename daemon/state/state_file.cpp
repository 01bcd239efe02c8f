#include "daemon/state/state_file.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "common/files.hpp"
#include "common/json_fields.hpp"
#include "daemon/state/reserve.hpp"
#include "protocol/codec.hpp"

namespace gpuwatt {
namespace {

constexpr int kStateFormat = 2;  // It only adds keys to format 1.
constexpr int kMaxSavedValue = 50'000;

Json timed_to_json(const TimedValue& timed, const char* unit) {
  return {{unit, timed.value}, {"expires", format_time(timed.expires)}, {"override_policies", timed.override_policies}};
}

std::optional<TimedValue> read_timed(Fields& card, const char* key, const char* unit) {
  const Json* object = card.find(key);
  if (object == nullptr) return std::nullopt;
  Fields timed(*object, {unit, "expires", "override_policies"});
  timed.require({unit, "expires"});
  const TimedValue value{
      static_cast<int>(timed.integer(unit, 1, kMaxSavedValue).value_or(0)),
      timed.accept("expires", parse_time(timed.text("expires").value_or(""), {})).value_or(WallTime()),
      timed.flag("override_policies").value_or(false), true};
  if (timed.error()) card.fail(key, timed.error()->message);
  return value;
}

std::optional<ClockClaim> read_clock_claim(Fields& card) {
  const Json* object = card.find("clock_claim");
  if (object == nullptr) return std::nullopt;
  Fields claim(*object, {"found_mhz", "mhz", "previous_mhz"});
  claim.require({"found_mhz", "mhz", "previous_mhz"});
  const auto mhz = [&](const char* key) { return static_cast<int>(claim.integer(key, 1, kNoClockLimit).value_or(0)); };
  const ClockClaim value{mhz("found_mhz"), mhz("mhz"), mhz("previous_mhz")};
  if (claim.error()) card.fail("clock_claim", claim.error()->message);
  return value;
}

Json card_to_json(const CardKey& key, const SavedCard& card) {
  const Intents& cap = card.cap;
  Json entry{{"gpu", key.first}, {"model", key.second}};
  if (cap.manual) entry["manual_watts"] = *cap.manual;
  if (cap.original) entry["original_watts"] = *cap.original;
  if (card.fallback_watts) entry["fallback_watts"] = *card.fallback_watts;
  if (card.asleep_watts) entry["asleep_watts"] = *card.asleep_watts;
  if (cap.temporary) entry["temporary"] = timed_to_json(*cap.temporary, "watts");
  if (card.clock.manual) entry["manual_mhz"] = *card.clock.manual;
  if (card.clock.temporary) entry["temporary_clock"] = timed_to_json(*card.clock.temporary, "mhz");
  if (card.clock_claim) entry["clock_claim"] = encode(*card.clock_claim);
  return entry;
}

std::string state_to_text(const SavedState& state, const std::string& boot_id) {
  Json document{{"format", kStateFormat}, {"boot_id", boot_id}, {"caps", Json::array()}, {"policies", Json::object()}};
  for (const auto& [key, card] : state.cards) {
    if (card != SavedCard{}) document["caps"].push_back(card_to_json(key, card));
  }
  for (const auto& [name, policy] : state.policies) {
    document["policies"][name] = {{"policy", Json::parse(policy.json)}, {"models", policy.models}};
    if (policy.expires) document["policies"][name]["expires"] = format_time(*policy.expires);
  }
  if (!state.damage.empty()) document["damage"] = state.damage;
  return dump_json(document, 2) + "\n";
}

Status read_saved_card(const Json& entry, bool same_boot, SavedState& state) {
  Fields fields(entry, {"gpu", "model", "manual_watts", "original_watts", "fallback_watts", "asleep_watts", "temporary",
                        "manual_mhz", "temporary_clock", "clock_claim"});
  fields.require({"gpu", "model"});
  SavedCard& card = state.cards[{fields.text("gpu").value_or(""), fields.text("model").value_or("")}];
  Intents& cap = card.cap;
  cap.manual = fields.integer("manual_watts", 1, kMaxSavedValue);
  card.fallback_watts = fields.integer("fallback_watts", 1, kMaxSavedValue);
  if (same_boot) card.asleep_watts = fields.integer("asleep_watts", 1, kMaxSavedValue);
  if (same_boot) cap.original = fields.integer("original_watts", 1, kMaxSavedValue);
  cap.temporary = read_timed(fields, "temporary", "watts");
  card.clock.manual = fields.integer("manual_mhz", 1, kMaxSavedValue);
  card.clock.temporary = read_timed(fields, "temporary_clock", "mhz");
  if (same_boot) card.clock_claim = read_clock_claim(fields);
  if (fields.error()) return bad_input(fields.error()->message);
  return {};
}

/// Fails with Fault::not_supported for a newer format, and Fault::bad_input for damage.
Result<SavedState> state_from_text(std::string_view text, const std::string& boot_id) {
  const auto document = parse_json(text);
  if (!document) return document.error();
  try {
    const auto format = document->at("format").get<std::int64_t>();
    if (format > kStateFormat) {
      return Error{Fault::not_supported,
                   fmt::format("its format is {}, from a newer gpuwatt; this one reads {}", format, kStateFormat)};
    }
    SavedState state;
    for (const Json& entry : document->at("caps").get_ref<const Json::array_t&>()) {
      const auto read = read_saved_card(entry, document->at("boot_id") == boot_id, state);
      if (!read) return read.error();
    }
    for (const auto& [name, entry] : document->at("policies").get_ref<const Json::object_t&>()) {
      SavedPolicy& policy = state.policies[name] = {dump_json(entry.at("policy")), entry.at("models"), {}, true};
      if (!entry.contains("expires")) continue;
      const auto expires = parse_time(entry.at("expires").get<std::string>(), {});
      if (!expires) return expires.error();
      policy.expires = *expires;
    }
    state.damage = document->value("damage", "");
    return state;
  } catch (const Json::exception& error) {
    return bad_input(error.what());
  }
}

}  // namespace

StateFile::StateFile(std::string path, std::string boot_id) : path_(std::move(path)), boot_id_(std::move(boot_id)) {}

SavedState StateFile::load() {
  const auto text = read_file(path_);
  if (!text && text.error().fault == Fault::not_found) {
    (void)save({});  // Claims the space now. A failure shows in problem().
    return {};
  }
  auto state = text ? state_from_text(*text, boot_id_) : text.error();
  if (state) {
    claim_reserve(path_, 0);
    return *std::move(state);
  }
  const Error& error = state.error();
  const auto aside = error.fault == Fault::bad_input ? move_aside(path_) : error;
  found_damaged_ = static_cast<bool>(aside);
  if (aside) {
    SavedState empty{.damage = fmt::format("{} was damaged ({}) and is now {}: set the caps and policies again", path_,
                                           error.message(), *aside)};
    (void)save(empty);
    return empty;
  }
  untouchable_ = true;
  problem_ = {error.fault == Fault::not_supported ? ProblemCode::state_newer : ProblemCode::state_unreadable,
              fmt::format("{} is left untouched and its caps are not in force: {}", path_, error.message())};
  spdlog::error("{}", problem_->reason.sentence());
  return {};
}

bool StateFile::needs_saving() const {
  return !untouchable_ && (problem_ || !path_exists(path_));
}

Status StateFile::save(const SavedState& state) {
  if (untouchable_) return Error{Fault::storage, problem_->reason.sentence()};
  const Status written = write(state_to_text(state, boot_id_));
  if (!written && !problem_) spdlog::error("{}", written.error().message());
  if (written && problem_) spdlog::info("{} can be saved again", path_);
  problem_.reset();
  if (written) return {};
  problem_ = {ProblemCode::state_unwritable, "caps and policies cannot be saved: " + written.error().message()};
  return Error{Fault::storage, problem_->reason.sentence()};
}

// A new file frees the old one's blocks, which may be half of the reserve. So it comes first only while that is whole.
Status StateFile::write(const std::string& text) const {
  if (!claim_reserve(path_, text.size()))
    return replace_from_reserve(path_, text) ? Status() : replace_file(path_, text, kStateMode);
  const Status replaced = replace_file(path_, text, kStateMode);
  return replaced || replace_from_reserve(path_, text) ? Status() : replaced;
}

}  // namespace gpuwatt
