#include "daemon/control/moved_cards.hpp"

#include "common/text.hpp"
#include "protocol/codec.hpp"
#include "protocol/wording/caps.hpp"

namespace gpuwatt {
namespace {

using KnownCards = decltype(SavedState::known_cards);

/// The formats before 3 list no cards, but their caps and policies name some.
KnownCards cards_seen_before(const SavedState& state) {
  if (!state.known_cards.empty()) return state.known_cards;
  KnownCards known;
  for (const auto& [name, policy] : state.policies) {
    for (const CardKey key : policy.models) known[key];
  }
  for (const auto& [key, card] : state.cards) {
    if (key.second.starts_with(kSimulatedModel)) known.erase({key.first, key.second.substr(kSimulatedModel.size())});
    if (!key.second.starts_with(kSimulatedModel)) known[key];
  }
  return known;
}

bool has_settings(const CardKey& card, const IntentStore& intents) {
  const SavedCard& saved = intents.saved(card);
  const Gpu gpu{.id = card.first, .model = card.second};
  return saved.cap.manual || saved.clock.manual || std::ranges::any_of(intents.policies(), [&](const Policy& policy) {
           return policy.spec.gpus.ids && policy.covers(gpu);
         });
}

/// Where a card was last seen, if that is beyond doubt.
std::optional<std::string> last_address(const Gpu& gpu, const KnownCards& known, std::span<const Gpu* const> present) {
  std::vector<KnownCards::value_type> alike;
  std::ranges::copy_if(known, std::back_inserter(alike), [&](auto& card) { return card.first.second == gpu.model; });
  const auto is_twin = [&](const Gpu* other) { return other != &gpu && other->model == gpu.model; };
  // Some boards all give one unique id.
  const bool unique =
      !gpu.uuid.empty() && std::ranges::count(alike, gpu.uuid, &KnownCards::value_type::second) == 1 &&
      std::ranges::none_of(present, [&](auto* other) { return is_twin(other) && other->uuid == gpu.uuid; });
  if (unique) return std::ranges::find(alike, gpu.uuid, &KnownCards::value_type::second)->first.first;
  if (alike.size() != 1 || std::ranges::any_of(present, is_twin)) return std::nullopt;
  if (!gpu.uuid.empty() && !alike.front().second.empty()) return std::nullopt;
  return alike.front().first.first;
}

void move_saved_policy(const std::vector<GpuMove>& moves, SavedPolicy& policy) {
  Json spec = Json::parse(policy.json);
  if (!spec.is_object() || !spec.value("gpus", Json()).is_array()) return;
  decltype(policy.models) models;
  for (Json& id : spec["gpus"]) {
    const auto model = policy.models.find(decode<std::string>(id));
    if (model == policy.models.end()) continue;
    const auto move =
        std::ranges::find_if(moves, [&](auto& m) { return m.from == model->first && m.model == model->second; });
    if (move != moves.end()) id = move->to;
    models[id] = model->second;
  }
  policy.json = dump_json(spec);
  policy.models = std::move(models);
}

/// All at once, since one card may move to where another was.
void move_state(const std::vector<GpuMove>& moves, const std::vector<Policy>& file_policies, SavedState& state) {
  std::map<CardKey, SavedCard> moved;
  for (const GpuMove& move : moves) {
    moved[{move.to, move.model}] = std::exchange(state.cards[{move.from, move.model}], {});
    state.known_cards.erase({move.from, move.model});
  }
  for (const auto& [key, card] : moved) state.cards[key] = card;
  for (auto& [name, policy] : state.policies) move_saved_policy(moves, policy);
  for (const Policy& policy : file_policies) {
    auto places = state.moved_cards[policy.name];
    for (const std::string& listed : policy.spec.gpus.ids.value_or(std::vector<std::string>())) {
      const std::string id = to_lower(listed);
      const auto move = std::ranges::find(moves, places.contains(id) ? places[id] : id, &GpuMove::from);
      if (move != moves.end()) places[id] = move->to;
    }
    state.moved_cards[policy.name] = places;
    if (places.empty()) state.moved_cards.erase(policy.name);
  }
}

}  // namespace

CardMoves follow_cards(std::span<const Gpu* const> present, IntentStore& intents) {
  const auto is_known = [&](const Gpu* gpu) {
    const auto found = intents.state().known_cards.find(key_of(*gpu));
    return found != intents.state().known_cards.end() && (gpu->uuid.empty() || found->second == gpu->uuid);
  };
  if (std::ranges::all_of(present, is_known)) return {};

  CardMoves found;
  const KnownCards before = cards_seen_before(intents.state());
  for (const Gpu* gpu : present) {
    const auto from = last_address(*gpu, before, present);
    if (from && from != gpu->id) found.moves.push_back({gpu->model, *from, gpu->id});
  }
  intents.amend([&](SavedState& state) {
    state.known_cards = before;
    if (!found.moves.empty()) move_state(found.moves, intents.file_policies(), state);
  });

  KnownCards known = intents.state().known_cards;
  KnownCards absent = known;
  for (const Gpu* gpu : present) absent.erase(key_of(*gpu));
  for (const Gpu* gpu : present) {
    const CardKey key = key_of(*gpu);
    const bool is_new = !before.contains(key) && std::ranges::count(found.moves, gpu->id, &GpuMove::to) == 0;
    const auto lost = std::ranges::find_if(
        absent, [&](const auto& card) { return card.first.second == gpu->model && has_settings(card.first, intents); });
    if (is_new && lost != absent.end() && !has_settings(key, intents)) {
      // It stays new, so that the doubt outlasts a restart.
      found.doubts.push_back(
          {ProblemCode::gpu_ambiguous, why::card_ambiguous(gpu->id, lost->first.first).about(gpu->id)});
    } else if (std::string& uuid = known[key]; !gpu->uuid.empty()) {
      uuid = gpu->uuid;
    }
  }
  intents.amend([&](SavedState& state) { state.known_cards = known; });
  return found;
}

}  // namespace gpuwatt
