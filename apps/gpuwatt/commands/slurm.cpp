// A job's cap is a `cap` policy on each of its cards. That is saved, can only lower a card, and leaves its other caps
// as they were.

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "apps/gpuwatt/command_line/command.hpp"
#include "apps/gpuwatt/command_line/hosts.hpp"
#include "apps/gpuwatt/views/output.hpp"
#include "client/gpus.hpp"
#include "common/environment.hpp"
#include "common/text.hpp"
#include "tools/slurm/cap_mark.hpp"
#include "tools/slurm/cards.hpp"
#include "tools/slurm/slurm_text.hpp"

namespace gpuwatt::cli {
namespace {

constexpr Duration kDaemonRestartTime = std::chrono::seconds(5);

struct SlurmJob {
  std::string id;
  std::string gpu_numbers;   ///< Slurm's, with commas between.
  std::optional<int> watts;  ///< Empty if it asks for no cap, or may not. 0 is the lowest allowed.
  Duration cap_span;
};

std::string slurm_policy_prefix(std::string_view job_id) {
  return fmt::format("slurm-{}-gpu", job_id);
}

bool is_slurm_policy(const PolicyReply& policy) {
  const auto parts = split(policy.name, '-');
  return policy.origin == PolicyOrigin::api && parts.size() == 3 && parse_integer(parts[1]) &&
         policy.name.starts_with(slurm_policy_prefix(parts[1])) && policy.gpus.ids && policy.gpus.ids->size() == 1;
}

Result<std::vector<PolicyReply>> slurm_policies(const Client& client) {
  const auto listing = client.policies();
  if (!listing) return listing.error();
  auto policies = listing->policies;
  std::erase_if(policies, [](const PolicyReply& policy) { return !is_slurm_policy(policy); });
  return policies;
}

Result<std::optional<int>> allowed_request(const Arguments& arguments) {
  auto watts = slurm::requested_watts(environment("SLURM_JOB_COMMENT").value_or(""));
  const std::string user = environment("SLURM_JOB_USER").value_or("");
  if (watts && *watts && arguments.has("--users") && std::ranges::count(arguments.list("--users"), user) == 0) {
    return bad_input(fmt::format("{} is not among the --users who may ask for a cap", quote(user)));
  }
  return watts;
}

/// Where a job's cap does not decide what the card draws, this says what does.
std::string slurm_cap_caveat(const Client& client, const GpuStatus& card, const PolicyState& policy, int watts) {
  if (policy.state != PolicyPhase::in_force) return ". It is not in force: " + policy.reason.sentence();
  const auto cap = client.get<PowerCap>(fmt::format("/gpus/{}/power-cap", url_encode(card.id)));
  if (!cap || cap->target_watts.value_or(watts) >= watts) return {};
  return fmt::format(". That raises nothing, so the card is at {} W for now", *cap->target_watts);
}

Status hold_slurm_card(const Client& client, const Arguments& arguments, const SlurmJob& job, const GpuStatus& card) {
  const auto least = arguments.has("--min-watts") ? parse_whole_watts(*arguments.value("--min-watts")) : 0;
  if (!least) return least.error();
  const std::string name = slurm_policy_prefix(job.id) + std::to_string(card.index);
  PolicySpec spec{
      .type = PolicyType::cap, .watts = NamedWatts::min, .gpus = {std::vector{card.id}}, .span = job.cap_span};

  // A policy under the floor would be unreachable, which alerts the administrator. A dry run finds the floor even of a
  // card that has slept since the start.
  const auto trial = client.set_policy(name, encode(spec), true);
  if (!trial) return trial.error();
  const bool needs_floor = !trial->status.limits.empty() && (*least == 0 || !card.power_cap.takes_less);
  const int watts = std::max({*job.watts, *least, needs_floor ? trial->status.limits.front().watts : 0});
  if (watts > 0) spec.watts = std::int64_t{watts};
  const auto saved = client.set_policy(name, encode(spec), false);
  if (!saved) return saved.error();
  tell(fmt::format("job {}: {} gets a cap of {} W{}{}", job.id, gpu_label(card), watts,
                   watts > *job.watts ? ", the lowest that is allowed" : "",
                   slurm_cap_caveat(client, card, saved->status, watts)));
  return {};
}

/// Goes on past a failure, and gives the last.
Status release_slurm_caps(const Client& client, const std::vector<PolicyReply>& policies) {
  Status outcome;
  for (const PolicyReply& policy : policies) {
    const Status removed = client.delete_policy(policy.name);
    if (removed) tell("removed the policy " + policy.name);
    if (!removed && removed.error().fault != Fault::not_found) outcome = removed;
  }
  return outcome;
}

Result<int> release_all_slurm_caps(const Client& client) {
  const auto held = slurm_policies(client);
  if (!held) return held.error();
  if (const Status released = release_slurm_caps(client, *held); !released) return released.error();
  return kExitOk;
}

Status run_slurm_epilog(const Client& client, const Arguments& arguments, const SlurmJob& job) {
  const slurm::CapMark mark(job.id);
  const bool late = arguments.has("--keep-trying");
  const Descriptor lock = late ? mark.hold() : Descriptor();
  if (late && mark.is_set()) return {};  // The job has started again.
  auto held = slurm_policies(client);
  if (!held) return held.error();
  std::erase_if(*held,
                [&](const PolicyReply& policy) { return !policy.name.starts_with(slurm_policy_prefix(job.id)); });
  return release_slurm_caps(client, *held);
}

Status run_slurm_prolog(const Client& client, const Arguments& arguments, const SlurmJob& job) {
  const auto policies = slurm_policies(client);
  if (!policies) return policies.error();
  auto held = *policies;
  if (job.gpu_numbers.empty())
    return job.watts ? bad_input("it asks for a cap, but has no GPU on this node") : Status();
  if (held.empty() && !job.watts) return {};

  const auto listing = client.gpus();
  if (!listing) return listing.error();
  const auto cards = slurm::job_cards(listing->gpus, job.gpu_numbers, arguments.list("--cards"));
  if (!cards) return cards.error();
  // What is left on the job's cards is from a job whose epilog never ran, and what has its id from its last run.
  std::erase_if(held, [&](const PolicyReply& policy) {
    return std::ranges::count(*cards, policy.gpus.ids->front(), &GpuStatus::id) == 0 &&
           !policy.name.starts_with(slurm_policy_prefix(job.id));
  });
  Status outcome = release_slurm_caps(client, held);
  if (!job.watts) return outcome;
  for (const GpuStatus& card : *cards) {
    if (auto capped = hold_slurm_card(client, arguments, job, card); !capped) outcome = std::move(capped);
  }
  return outcome;
}

Result<int> run_slurm(const Arguments& arguments) {
  if (!arguments.has("STEP")) return bad_input("name the step: prolog, epilog or reset");
  const auto client = open_client(arguments);
  if (!client) return client.error();
  if (arguments.value("STEP") == "reset") return release_all_slurm_caps(*client);
  const auto id = parse_integer(environment("SLURM_JOB_ID").value_or(""));
  if (!id || *id < 0) return bad_input("SLURM_JOB_ID is not set to a number; this command is for slurmd to run");
  const auto span = arguments.duration("--for");
  if (!span) return span.error();

  const bool prolog = arguments.value("STEP") == "prolog";
  const auto request = prolog ? allowed_request(arguments) : std::optional<int>();
  const SlurmJob job{std::to_string(*id), environment("SLURM_JOB_GPUS").value_or(""), request ? *request : std::nullopt,
                     *span};
  if (job.watts) slurm::CapMark(job.id).set();
  if (!prolog) slurm::CapMark(job.id).clear();
  const auto run_step = prolog ? run_slurm_prolog : run_slurm_epilog;
  const Duration wait = job.watts ? kDaemonRestartTime : Duration();
  const auto deadline = std::chrono::steady_clock::now() + (arguments.has("--keep-trying") ? *span : wait);
  Status outcome = run_step(*client, arguments, job);
  const auto unreachable = [&] { return !outcome && outcome.error().fault == Fault::unavailable; };
  while (unreachable() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    outcome = run_step(*client, arguments, job);
  }
  if (unreachable() && prolog && !job.watts) outcome = {};  // It is no concern of a job that asks for nothing.
  if (!request) outcome = request.error();
  if (!outcome) return Error{outcome.error().fault, fmt::format("job {}: {}", job.id, outcome.error().message())};
  return kExitOk;
}

const Registration slurm_registration({
    .name = "slurm",
    .summary = "Cap a Slurm job's cards, for a prolog and an epilog",
    .description = "The prolog step holds the job's cards to the power-cap=WATTS in its comment, and the epilog step "
                   "releases them. Both take the job from Slurm's environment. The reset step releases the cards of "
                   "all jobs, as after a crash of the node.\n\n"
                   "Slurm drains a node whose prolog fails, so give it the scripts in share/gpuwatt/slurm, which run "
                   "this command and never fail.",
    .options = {positional_option("STEP", "When Slurm runs it").one_of({"prolog", "epilog", "reset"}),
                value_option("--min-watts", "WATTS", "The lowest cap that a job gets, if not the card's floor"),
                repeated_option("--users", "USERS", "Who may ask for a cap, with commas between, if not everyone"),
                repeated_option("--cards", "GPUS", "The cards in Slurm's order, if `slurmd -G` cannot tell"),
                value_option("--for", "DURATION", "When a cap ends if nothing releases it").or_default("30d"),
                flag_option("--keep-trying", "Wait for a daemon that is down until the cap would have ended")},
    .examples = {{"gpuwatt slurm prolog --min-watts 230", "Give the job its cap, but none under 230 W"}},
    .run = run_slurm,
});

}  // namespace
}  // namespace gpuwatt::cli
