#include "api/metrics/accounts.hpp"

#include <array>

namespace gpuwatt {
namespace {

struct CounterFamily {
  const char* user_name;
  const char* job_name;
  const char* help;
  std::optional<double> (*value_of)(const EnergyCounter&);
};

constexpr std::array<CounterFamily, 3> kCounterFamilies{{
    {"user_energy_joules_total", "job_energy_joules_total",
     "Energy used. That of a shared GPU is split by an estimate.",
     [](const EnergyCounter& counter) { return std::optional(counter.joules); }},
    {"user_energy_cost_total", "job_energy_cost_total", "What the energy cost at the prices of the time above 0.",
     [](const EnergyCounter& counter) { return counter.cost; }},
    {"user_energy_credit_total", "job_energy_credit_total", "What the energy earned at prices below 0.",
     [](const EnergyCounter& counter) { return counter.cost ? std::optional(counter.credit) : std::nullopt; }},
}};

/// The namespace and the name in "pod:NAMESPACE/NAME".
std::pair<std::string_view, std::string_view> pod_labels(std::string_view job) {
  constexpr std::string_view kPrefix = "pod:";
  const auto slash = job.find('/');
  if (!job.starts_with(kPrefix) || slash == std::string_view::npos) return {};
  return {job.substr(kPrefix.size(), slash - kPrefix.size()), job.substr(slash + 1)};
}

}  // namespace

void add_accounts(Exposition& page, const EnergyCounters& by_user, const EnergyCounters& by_job) {
  for (const CounterFamily& family : kCounterFamilies) {
    page.family(family.user_name, family.help);
    for (const auto& [key, counter] : by_user)
      page.add(family.value_of(counter), {{"gpu", key.gpu}, {"user", key.user}});
    page.family(family.job_name, family.help);
    for (const auto& [key, counter] : by_job) {
      const auto [space, pod] = pod_labels(key.job);
      page.add(family.value_of(counter),
               {{"gpu", key.gpu}, {"user", key.user}, {"job_name", key.job}, {"namespace", space}, {"pod", pod}});
    }
  }
}

void add_savings(Exposition& page, const SavingCounters& savings) {
  using Figure = std::optional<double>;
  const auto per_gpu = [&](std::string_view name, const char* help, Figure (*value_of)(const SavingCounter&)) {
    page.family(name, help);
    for (const auto& [gpu, counter] : savings) page.add(value_of(counter), {{"gpu", gpu}});
  };
  per_gpu("estimated_saved_joules_total", "Energy that caps saved, against the same work at the card's own cap.",
          [](auto& counter) -> Figure { return counter.saved.joules; });
  per_gpu("estimated_extra_joules_total", "Energy that the same work took more under a cap.",
          [](auto& counter) -> Figure { return counter.extra_joules; });
  per_gpu("estimated_saved_cost_total", "Money that caps saved.", [](auto& counter) { return counter.saved.cost; });
  per_gpu("estimated_extra_cost_total", "Money that the same work cost more under a cap.",
          [](auto& counter) { return counter.saved.cost ? Figure(counter.saved.credit) : std::nullopt; });
  per_gpu("estimated_lost_seconds_total", "Time that work took longer under a cap.",
          [](auto& counter) -> Figure { return counter.lost_seconds; });
  per_gpu("estimate_covered_joules_total", "Energy of the programs whose curve is known, which the estimates cover.",
          [](auto& counter) -> Figure { return counter.covered_joules; });
}

}  // namespace gpuwatt
