#include "daemon/state/state_file.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "common/files.hpp"
#include "daemon/state/reserve.hpp"
#include "protocol/parse.hpp"
#include "protocol/wording/caps.hpp"

namespace gpuwatt {
namespace {

constexpr int kStateFormat = 3;  // Each format only adds keys to the one before.
constexpr double kMaxSavedValue = 50'000;
constexpr double kMaxDamageBytes = 1e6;

/// In watts or in MHz.
template <bool kWatts>
struct TimedEntry : TimedValue {
  static void fields(auto& self, auto& field) {
    field(kWatts ? "watts" : "mhz", self.value);
    GPUWATT_VISIT_FIELDS(expires, override_policies)
  }
  GPUWATT_RULES({kWatts ? "watts" : "mhz", 1, kMaxSavedValue, true}, {.key = "expires", .required = true})
};

struct CardEntry {
  std::string gpu;
  std::string model;
  Omittable<int> manual_watts, original_watts, fallback_watts, asleep_watts, manual_mhz;
  Omittable<TimedEntry<true>> temporary;
  Omittable<TimedEntry<false>> temporary_clock;
  Omittable<ClockClaim> clock_claim;
  Omittable<std::vector<std::string>> ended_leases;

  GPUWATT_FIELDS(gpu, model, manual_watts, original_watts, fallback_watts, asleep_watts, temporary, manual_mhz,
                 temporary_clock, clock_claim, ended_leases)
  GPUWATT_RULES({.key = "gpu", .required = true}, {.key = "model", .required = true},
                {"manual_watts", 1, kMaxSavedValue}, {"original_watts", 1, kMaxSavedValue},
                {"fallback_watts", 1, kMaxSavedValue}, {"asleep_watts", 1, kMaxSavedValue},
                {"manual_mhz", 1, kMaxSavedValue})
};

struct PolicyEntry {  // NOLINT(bugprone-exception-escape): it misreads Json's constructor.
  Json policy;
  std::map<std::string, std::string> models;
  Omittable<WallTime> expires;

  GPUWATT_FIELDS(policy, models, expires)
  GPUWATT_RULES({.key = "policy", .required = true})
};

struct KnownCard {
  std::string gpu;
  std::string model;
  OptionalText uuid;

  GPUWATT_FIELDS(gpu, model, uuid)
};

struct StateDocument {
  int format = kStateFormat;
  std::string boot_id;
  std::vector<CardEntry> caps;
  std::map<std::string, PolicyEntry> policies;
  std::vector<KnownCard> cards;
  decltype(SavedState::moved_cards) moved_cards;
  Omittable<std::string> damage;

  GPUWATT_FIELDS(format, boot_id, caps, policies, cards, moved_cards, damage)
  GPUWATT_RULES({"format", 1, {}, true}, {.key = "caps", .required = true}, {.key = "policies", .required = true},
                {.key = "damage", .max = kMaxDamageBytes})
};

std::string state_to_text(const SavedState& state, const std::string& boot_id) {
  StateDocument document{.boot_id = boot_id, .moved_cards = state.moved_cards};
  for (const auto& [key, card] : state.cards) {
    if (card == SavedCard()) continue;
    CardEntry& entry = document.caps.emplace_back(CardEntry{key.first, key.second, card.cap.manual, card.cap.original,
                                                            card.fallback_watts, card.asleep_watts, card.clock.manual});
    if (card.cap.temporary) entry.temporary = TimedEntry<true>{*card.cap.temporary};
    if (card.clock.temporary) entry.temporary_clock = TimedEntry<false>{*card.clock.temporary};
    entry.clock_claim = card.clock_claim;
    if (!card.ended_leases.empty()) entry.ended_leases = card.ended_leases;
  }
  for (const auto& [name, policy] : state.policies)
    document.policies[name] = {Json::parse(policy.json), policy.models, policy.expires};
  for (const auto& [key, uuid] : state.known_cards) document.cards.push_back({key.first, key.second, uuid});
  if (!state.damage.empty()) document.damage = state.damage;
  return dump_json(encode(document), 2) + "\n";
}

SavedCard card_of(const CardEntry& entry, bool same_boot) {
  const auto loaded = [](const auto& timed) -> std::optional<TimedValue> {
    if (!timed) return std::nullopt;
    return TimedValue{timed->value, timed->expires, timed->override_policies, true};
  };
  SavedCard card{.cap = {loaded(entry.temporary), entry.manual_watts},
                 .clock = {loaded(entry.temporary_clock), entry.manual_mhz},
                 .fallback_watts = entry.fallback_watts};
  if (!same_boot) return card;
  card.cap.original = entry.original_watts;
  card.clock_claim = entry.clock_claim;
  card.asleep_watts = entry.asleep_watts;
  if (entry.ended_leases) card.ended_leases = *entry.ended_leases;
  return card;
}

/// Fails with Fault::not_supported for a newer format, and Fault::bad_input for damage.
Result<SavedState> state_from_text(std::string_view text, const std::string& boot_id) {
  const auto json = parse_json(text);
  if (const int format = json ? decode<StateDocument>(*json).format : 0; format > kStateFormat) {
    return Error{Fault::not_supported,
                 fmt::format("its format is {}, from a newer gpuwatt; this one reads {}", format, kStateFormat)};
  }
  const auto document = parse_strictly<StateDocument>(json);
  if (!document) return document.error();
  SavedState state{.moved_cards = document->moved_cards, .damage = document->damage.value_or("")};
  for (const CardEntry& entry : document->caps)
    state.cards[{entry.gpu, entry.model}] = card_of(entry, document->boot_id == boot_id);
  for (const auto& [name, entry] : document->policies)
    state.policies[name] = {dump_json(entry.policy), entry.models, entry.expires, true};
  for (const KnownCard& card : document->cards) state.known_cards[{card.gpu, card.model}] = card.uuid;
  return state;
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
              why::state_untouched(path_, error.reason)};
  spdlog::error("{}", problem_->reason.sentence());
  return {};
}

bool StateFile::needs_saving() const {
  return !untouchable_ && (problem_ || !path_exists(path_));
}

Status StateFile::save(const SavedState& state) {
  if (untouchable_) return Error{Fault::storage, problem_->reason};
  const Status written = write(state_to_text(state, boot_id_));
  if (!written && !problem_) spdlog::error("{}", written.error().message());
  if (written && problem_) spdlog::info("{} can be saved again", path_);
  problem_.reset();
  if (written) return {};
  problem_ = {ProblemCode::state_unwritable, why::state_unwritable(written.error().reason)};
  return Error{Fault::storage, problem_->reason};
}

// A new file frees the old one's blocks, which may be half of the reserve. So it comes first only while that is whole.
Status StateFile::write(const std::string& text) const {
  if (!claim_reserve(path_, text.size()))
    return replace_from_reserve(path_, text) ? Status() : replace_file(path_, text, kStateMode);
  const Status replaced = replace_file(path_, text, kStateMode);
  return replaced || replace_from_reserve(path_, text) ? Status() : replaced;
}

}  // namespace gpuwatt
