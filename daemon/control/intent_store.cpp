#include "daemon/control/intent_store.hpp"

#include "protocol/codec.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kPromptSave = 1s;
constexpr Duration kSaveTimeout = 5s;

SavedCard card_in(const SavedState& state, const CardKey& card) {
  const auto found = state.cards.find(card);
  return found == state.cards.end() ? SavedCard() : found->second;
}

}  // namespace

// What is saved for the demo's card must never apply to a real one of its model.
CardKey key_of(const Gpu& gpu) {
  return {gpu.id, gpu.simulated ? "simulated " + gpu.model : std::string(gpu.model)};
}

IntentStore::IntentStore(SavedState state, StateStore& store)
    : state_(state), durable_(std::move(state)), store_(&store) {
  merge_policies();
}

SavedCard IntentStore::saved(const CardKey& card) const {
  return card_in(state_, card);
}

SavedCard IntentStore::durable(const CardKey& card) const {
  return card_in(durable_, card);
}

std::optional<Lease> IntentStore::lease(const CardKey& card) const {
  const auto found = leases_.find(card);
  return found == leases_.end() ? std::nullopt : found->second;
}

std::vector<Problem> IntentStore::problems(Instant now) const {
  auto problems = policy_problems_;
  if (!state_.damage.empty()) problems.push_back({ProblemCode::state_damaged, state_.damage});
  if (const auto stalled = stall(now)) problems.push_back({ProblemCode::state_stalled, stalled->message()});
  return problems;
}

std::optional<Error> IntentStore::stall(Instant now) const {
  if (!save_ || now.uptime - save_->began < kSaveTimeout) return std::nullopt;
  return Error{Fault::storage,
               "the disk does not answer a save of state.json: caps and policies stay in force, but "
               "cannot be changed until it does"};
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

void IntentStore::drop_policy(const std::string& name) {
  state_.policies.erase(name);
  merge_policies();
}

void IntentStore::shift_deadlines(Duration shift) {
  for (auto& [card, held] : leases_) {
    if (held) held->cap.expires += shift;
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
  merge_policies();
}

void IntentStore::merge_policies() {
  policies_ = file_policies_;
  policy_problems_.clear();
  for (const auto& [name, entry] : state_.policies) {
    if (find_policy(name) != nullptr) continue;
    auto policy = parse_policy(name, Json::parse(entry.json));
    if (!policy) {
      policy_problems_.push_back({ProblemCode::policy_unusable,
                                  fmt::format("saved policy {} is not in force: {}", name, policy.error().message)});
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
