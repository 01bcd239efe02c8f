#include "daemon/control/intent_store.hpp"

#include "common/text.hpp"
#include "protocol/codec.hpp"
#include "protocol/wording/caps.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kPromptSave = 1s;
constexpr Duration kSaveTimeout = 5s;
constexpr std::size_t kEndedLeasesKept = 64;

template <typename Key, typename Value>
const Value& entry_or_empty(const std::map<Key, Value>& map, const Key& key) {
  static const Value kEmpty;
  const auto found = map.find(key);
  return found == map.end() ? kEmpty : found->second;
}

}  // namespace

CardKey key_of(const Gpu& gpu) {
  return {gpu.id, std::string(gpu.simulated ? kSimulatedModel : "") + gpu.model};
}

IntentStore::IntentStore(SavedState state, StateStore& store)
    : state_(state), durable_(std::move(state)), store_(&store) {
  merge_policies();
}

const SavedCard& IntentStore::saved(const CardKey& card) const {
  return entry_or_empty(state_.cards, card);
}

const SavedCard& IntentStore::durable(const CardKey& card) const {
  return entry_or_empty(durable_.cards, card);
}

const std::vector<Lease>& IntentStore::leases(const CardKey& card) const {
  return entry_or_empty(leases_, card);
}

std::optional<Lease> IntentStore::lease(const CardKey& card, const std::string& id) const {
  const auto found = std::ranges::find(leases(card), id, &Lease::id);
  return found == leases(card).end() ? std::nullopt : std::optional(*found);
}

void IntentStore::set_lease(const CardKey& card, const Lease& lease) {
  drop_lease(card, lease.id);
  auto& held = leases_[card];
  held.insert(std::ranges::upper_bound(held, lease.scope, {}, &Lease::scope), lease);
}

void IntentStore::drop_lease(const CardKey& card, const std::string& id) {
  std::erase_if(leases_[card], [&](const Lease& lease) { return lease.id == id; });
}

void IntentStore::end_leases_by_hand(const CardKey& card) {
  for (const Lease& lease : std::exchange(leases_[card], {})) {
    auto& ended = state_.cards[card].ended_leases;
    if (ended.size() >= kEndedLeasesKept) ended.erase(ended.begin());
    ended.push_back(lease.id);
  }
}

std::vector<Problem> IntentStore::problems(Instant now) const {
  auto problems = policy_problems_;
  if (!state_.damage.empty()) problems.push_back({ProblemCode::state_damaged, why::state_damaged(state_.damage)});
  if (const auto stalled = stall(now)) problems.push_back({ProblemCode::state_stalled, stalled->reason});
  return problems;
}

std::optional<Error> IntentStore::stall(Instant now) const {
  if (!save_ || now.uptime - save_->began < kSaveTimeout) return std::nullopt;
  return Error{Fault::storage, why::state_stalled()};
}

Result<bool> IntentStore::start_commit(std::vector<Edit> edits, Instant now) {
  if (const auto stalled = stall(now)) return *stalled;
  if (save_ || commit_) return false;
  SavedState edited = state_;
  for (const Edit& edit : edits) edit(edited);
  commit_ = Commit{std::move(edits)};
  start_save(std::move(edited), now);
  return true;
}

std::optional<Status> IntentStore::finish_commit(Instant now) {
  auto outcome = commit_->outcome;
  // If the disk takes a refused change after all, the file differs from `state_`, and so is saved again.
  if (const auto stalled = stall(now)) outcome = *stalled;
  if (!outcome) return std::nullopt;
  if (*outcome) {
    for (const Edit& edit : commit_->edits) edit(state_);  // It may have been amended meanwhile.
    merge_policies();
  }
  commit_.reset();
  return outcome;
}

void IntentStore::start_save(SavedState state, Instant now) {
  save_ = Save{std::move(state), now.uptime};
  store_->start_save(save_->state);
}

void IntentStore::save_amendments(Instant now) {
  if (save_ || commit_) return;
  if (file_ == FileState::due || (file_ == FileState::known && state_ != durable_)) start_save(state_, now);
}

void IntentStore::finish_save(const Status& outcome) {
  if (outcome) durable_ = std::move(save_->state);
  file_ = outcome ? FileState::known : FileState::failed;
  save_.reset();
  if (commit_) commit_->outcome = outcome;
}

bool IntentStore::saves_shortly(const CardKey& card, Instant now) const {
  return file_ == FileState::known && saved(card) != durable(card) &&
         (!save_ || now.uptime - save_->began < kPromptSave);
}

void IntentStore::amend(const CardKey& card, const std::function<void(SavedCard&)>& edit) {
  SavedCard edited = saved(card);
  edit(edited);
  if (edited != saved(card)) state_.cards[card] = edited;
}

void IntentStore::amend(const Edit& edit) {
  edit(state_);
  merge_policies();
}

void IntentStore::shift_deadlines(Duration shift) {
  for (auto& [card, held] : leases_) {
    for (Lease& lease : held) lease.cap.expires += shift;
  }
  for (auto& [card, entry] : state_.cards) {
    for (Intents* intents : {&entry.cap, &entry.clock}) {
      if (intents->temporary && !intents->temporary->loaded) intents->temporary->expires += shift;
    }
  }
  for (auto& [name, entry] : state_.policies) {
    if (entry.expires && !entry.loaded) *entry.expires += shift;
  }
  merge_policies();
}

const Policy* IntentStore::find_policy(const std::string& name) const {
  const auto found = std::ranges::find(policies_, name, &Policy::name);
  return found == policies_.end() ? nullptr : &*found;
}

void IntentStore::set_file_policies(std::vector<Policy> policies) {
  file_policies_ = std::move(policies);
  // Once its owner has rewritten a policy's list, the ids mean what they say.
  for (const Policy& policy : file_policies_) {
    const auto moved = state_.moved_cards.find(policy.name);
    if (moved == state_.moved_cards.end()) continue;
    const auto ids = policy.spec.gpus.ids.value_or(std::vector<std::string>());
    const auto listed = [&](const auto& move) { return std::ranges::count(ids, move.first, to_lower) > 0; };
    if (!std::ranges::all_of(moved->second, listed)) state_.moved_cards.erase(moved);
  }
  merge_policies();
}

void IntentStore::merge_policies() {
  policies_ = file_policies_;
  for (Policy& policy : policies_) {
    if (!policy.spec.gpus.ids) continue;
    const auto& moved = entry_or_empty(state_.moved_cards, policy.name);
    for (std::string& id : *policy.spec.gpus.ids) {
      if (const auto found = moved.find(to_lower(id)); found != moved.end()) id = found->second;
    }
  }
  policy_problems_.clear();
  for (const auto& [name, entry] : state_.policies) {
    if (find_policy(name) != nullptr) continue;
    auto policy = parse_policy(name, Json::parse(entry.json));
    if (!policy) {
      policy_problems_.push_back(
          {ProblemCode::policy_unusable, why::policy_unusable(name, policy.error().message).about(name)});
      continue;
    }
    policy->models = entry.models;
    policy->expires = entry.expires;
    policies_.push_back(*std::move(policy));
  }
  for (Policy& policy : policies_)
    policy.etag = fmt::format(R"("{:016x}")", std::hash<std::string>()(dump_json(encode(policy.reply({})))));
  std::ranges::sort(policies_, {}, &Policy::name);
}

}  // namespace gpuwatt
