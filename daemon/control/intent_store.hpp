#pragma once

#include <functional>

#include "daemon/policy/decide.hpp"
#include "daemon/state/state_file.hpp"

namespace gpuwatt {

/// Makes the saved state durable.
class StateStore {
 public:
  virtual ~StateStore() = default;
  /// Returns at once. The outcome comes back through IntentStore::finish_save.
  virtual void start_save(const SavedState& state) = 0;
};

/// Before the model of the demo's card, so that what is saved for it never applies to a real one.
inline constexpr std::string_view kSimulatedModel = "simulated ";

CardKey key_of(const Gpu& gpu);

/// All that people asked for: each card's intents and leases, and the policies. All but the leases is saved,
/// one save at a time, and nothing here waits for it.
class IntentStore {
 public:
  using Edit = std::function<void(SavedState&)>;

  IntentStore(SavedState state, StateStore& store);

  const SavedState& state() const { return state_; }
  const SavedCard& saved(const CardKey& card) const;
  /// As it is on the disk.
  const SavedCard& durable(const CardKey& card) const;
  /// From the outermost to the innermost, which has the card.
  const std::vector<Lease>& leases(const CardKey& card) const;
  std::optional<Lease> lease(const CardKey& card, const std::string& id) const;
  /// Those from the file and the saved ones, by name. One from the file hides a saved one of the same name.
  const std::vector<Policy>& policies() const { return policies_; }
  /// As the configuration has them, whichever cards have moved since.
  const std::vector<Policy>& file_policies() const { return file_policies_; }
  const Policy* find_policy(const std::string& name) const;
  /// A stalled save, a damaged file, and saved policies that cannot be read any more, as when a time zone has gone.
  std::vector<Problem> problems(Instant now) const;

  /// For what a person asks: if it cannot be saved, nothing changes. Gives false while an earlier save is under way.
  Result<bool> start_commit(std::vector<Edit> edits, Instant now);
  /// Empty while the disk works on it. The edits take effect in the call that gives success.
  std::optional<Status> finish_commit(Instant now);
  /// For what the daemon must do regardless, like ending a temporary cap. It holds even if it cannot be saved yet.
  void amend(const CardKey& card, const std::function<void(SavedCard&)>& edit);
  void amend(const Edit& edit);
  /// Adds it, or replaces the one of its id.
  void set_lease(const CardKey& card, const Lease& lease);
  void drop_lease(const CardKey& card, const std::string& id);
  /// Ends them for good: their holders are told not to take them again.
  void end_leases_by_hand(const CardKey& card);
  void shift_deadlines(Duration shift);
  void set_file_policies(std::vector<Policy> policies);

  /// Starts to save what was amended, if there is any and the disk is free.
  void save_amendments(Instant now);
  void finish_save(const Status& outcome);
  /// The file is missing, or it is time to retry a save that failed.
  void save_again() { file_ = FileState::due; }
  /// Whether the file may differ from state().
  bool unsaved() const { return save_ || state_ != durable_; }
  /// Whether what was amended for a card is about to be on the disk. A disk that is slow or fails is not waited for.
  bool saves_shortly(const CardKey& card, Instant now) const;

 private:
  enum class FileState { known, failed, due };
  struct Save {
    SavedState state;
    Duration began{};
  };
  struct Commit {
    std::vector<Edit> edits;
    std::optional<Status> outcome;
  };

  void start_save(SavedState state, Instant now);
  std::optional<Error> stall(Instant now) const;
  void merge_policies();

  SavedState state_;
  SavedState durable_;
  FileState file_ = FileState::known;  ///< `known`: it holds `durable_`.
  StateStore* store_;
  std::optional<Save> save_;
  std::optional<Commit> commit_;
  std::map<CardKey, std::vector<Lease>> leases_;
  std::vector<Policy> file_policies_;
  std::vector<Policy> policies_;
  std::vector<Problem> policy_problems_;
};

}  // namespace gpuwatt
