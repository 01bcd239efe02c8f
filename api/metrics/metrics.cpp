#include "api/metrics/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "api/metrics/accounts.hpp"
#include "api/metrics/work.hpp"
#include "common/version.hpp"
#include "protocol/sensors.hpp"

namespace gpuwatt {
namespace {

using Value = std::optional<double>;

const char* label_of(bool flag) {
  return flag ? "true" : "false";
}

/// The exposition, with shorthands for families that have a series for each GPU.
struct Page {
  void per_gpu(std::string_view name, const char* help, Value (*value_of)(const GpuView&)) {
    family(name, help);
    for (const GpuView& view : snapshot.gpus) add(value_of(view), {{"gpu", view.gpu->id}});
  }

  /// Also for each of `names`.
  void per_gpu(std::string_view name, const char* help, const char* label, std::span<const std::string_view> names,
               Value (*value_of)(const GpuView&, std::size_t)) {
    family(name, help);
    for (const GpuView& view : snapshot.gpus) {
      for (std::size_t i = 0; i < names.size(); ++i) add(value_of(view, i), {{"gpu", view.gpu->id}, {label, names[i]}});
    }
  }

  void family(std::string_view name, const char* help) { exposition.family(name, help); }
  void add(Value value, Exposition::Labels labels = {}) { exposition.add(value, labels); }

  Exposition& exposition;
  const Snapshot& snapshot;
};

void add_identity(Page& page) {
  page.family("gpu_info", "What each GPU is. Always 1.");
  for (const GpuView& view : page.snapshot.gpus) {
    const Gpu& gpu = *view.gpu;
    page.add(1, {{"gpu", gpu.id},
                 {"index", std::to_string(view.index)},
                 {"name", gpu.name},
                 {"vendor", name_of(gpu.vendor)},
                 {"collector", name_of(gpu.collector)},
                 {"integrated", label_of(gpu.integrated)},
                 {"simulated", label_of(gpu.simulated)}});
  }
  page.per_gpu("gpu_up", "Whether the GPU answers. 1 also while it is idle or asleep.",
               [](auto& v) -> Value { return v.state != GpuState::unresponsive && v.state != GpuState::gone; });
  page.per_gpu("gpu_state", "1 for the state that the GPU is in.", "state", names_of(GpuState()),
               [](auto& v, auto i) -> Value { return v.state == static_cast<GpuState>(i); });
}

void add_sensors(Page& page) {
  std::string_view family;
  for (const Sensor& sensor : kSensors) {
    const Sensor::Metric& metric = sensor.metric;
    if (metric.name.empty()) continue;
    if (metric.name != std::exchange(family, metric.name)) page.family(metric.name, metric.help);
    for (const GpuView& view : page.snapshot.gpus) {
      Value value = sensor.get(view.sample);
      // Dividing keeps 57 % at 0.57, where multiplying by 0.01 gives 0.5700000000000001.
      if (value) value = metric.factor < 1 ? *value / std::round(1 / metric.factor) : *value * metric.factor;
      if (metric.label.empty()) {
        page.add(value, {{"gpu", view.gpu->id}});
      } else {
        page.add(value, {{"gpu", view.gpu->id}, {metric.label, metric.label_value}});
      }
    }
  }
  page.per_gpu("sample_timestamp_seconds", "When the GPU was last sampled.",
               [](auto& v) { return unix_seconds_of(v.sampled); });
  page.per_gpu("energy_joules_total", "Energy used since the daemon started.", [](auto& v) { return v.energy_joules; });
  page.per_gpu("temperature_critical_celsius", "The temperature that the driver calls critical.", "sensor",
               names_of(ThermalSensor()), [](auto& v, auto i) { return v.gpu->critical_celsius.values[i]; });
  page.per_gpu(
      "throttled", "Whether a limit of this kind holds the clocks down.", "reason", kThrottleNames,
      [](auto& v, auto i) { return v.sample.throttled_by ? Value(v.sample.throttled_by->test(i)) : std::nullopt; });
}

void add_caps(Page& page) {
  page.per_gpu("power_cap_watts", "The cap as read from the card.", [](auto& v) -> Value { return v.cap.watts; });
  page.per_gpu("power_cap_target_watts", "The cap that gpuwatt wants. Absent for an unmanaged card.",
               [](auto& v) -> Value { return v.cap.target_watts; });
  page.per_gpu("power_cap_min_watts", "The lowest cap that the card takes.",
               [](auto& v) -> Value { return v.cap.min_watts; });
  page.per_gpu("power_cap_max_watts", "The highest cap that the card takes.",
               [](auto& v) -> Value { return v.cap.max_watts; });
  page.per_gpu("power_cap_default_watts", "The card's default cap.",
               [](auto& v) -> Value { return v.cap.default_watts; });
  page.per_gpu("power_cap_in_force", "Whether a managed card is at its target.",
               [](auto& v) { return v.cap.target_watts ? Value(v.cap.in_force) : std::nullopt; });
  page.per_gpu("power_cap_reapplied_total", "Times that a lost cap was put back.",
               [](auto& v) -> Value { return v.cap_counters.reapplied; });
  page.per_gpu("power_cap_writes_total", "Caps written.", [](auto& v) -> Value { return v.cap_counters.writes; });
  page.per_gpu("power_cap_write_errors_total", "Writes that the driver refused.",
               [](auto& v) -> Value { return v.cap_counters.write_errors; });
  page.family("power_cap_source", "What decides the cap. Always 1.");
  for (const GpuView& view : page.snapshot.gpus)
    page.add(1, {{"gpu", view.gpu->id}, {"source", view.cap.source.text()}});
}

void add_clock_limits(Page& page) {
  page.per_gpu("clock_limit_hertz", "The ceiling that gpuwatt has on the core clock. Experimental.",
               [](auto& v) { return v.clock.mhz ? Value(*v.clock.mhz * kHertzPerMegahertz) : std::nullopt; });
  page.per_gpu("clock_limit_holding", "Whether the measured clock and power are within their limits. Experimental.",
               [](auto& v) { return v.clock.mhz ? Value(v.clock.holding) : std::nullopt; });
  page.per_gpu("clock_limit_writes_total", "Clock limits written. Experimental.",
               [](auto& v) { return v.gpu->clock.usable() ? Value(v.clock_counters.writes) : std::nullopt; });
  page.per_gpu("clock_limit_write_errors_total", "Clock limits that the driver refused. Experimental.",
               [](auto& v) { return v.gpu->clock.usable() ? Value(v.clock_counters.write_errors) : std::nullopt; });
}

void add_policies(Page& page) {
  const auto per_policy = [&](std::string_view name, const char* help, bool (*value_of)(const PolicyState&)) {
    page.family(name, help);
    for (const PolicyReply& policy : page.snapshot.policies) {
      page.add(value_of(policy.status), {{"policy", policy.name}, {"type", name_of(*policy.type)}});
    }
  };
  per_policy("policy_active", "Whether the policy's conditions hold.", [](auto& status) { return status.active; });
  per_policy("policy_unreachable", "Whether the cards' floors keep them above the policy.",
             [](auto& status) { return !status.reachable; });
  page.family("policy_limit_watts", "The ceiling that a policy puts on a card, such as its part of a budget.");
  for (const PolicyReply& policy : page.snapshot.policies) {
    for (const GpuLimit& limit : policy.status.limits)
      page.add(limit.watts, {{"gpu", limit.gpu}, {"policy", policy.name}, {"type", name_of(*policy.type)}});
  }
}

void add_tuning(Page& page) {
  const auto per_card = [&](std::string_view name, const char* help, const auto& add) {
    page.family(name, help);
    for (const PolicyReply& policy : page.snapshot.policies) {
      if (!policy.status.tuning) continue;
      for (const TuningStatus& card : *policy.status.tuning) add(policy.name, card);
    }
  };
  per_card("tuning_phase", "What a tune policy does on a card. Always 1.", [&](auto& policy, auto& card) {
    page.add(1, {{"gpu", card.gpu}, {"policy", policy}, {"phase", name_of(card.phase)}});
  });
  per_card("tuning_slowdown_ratio", "How much the tuned cap is estimated to slow the work.",
           [&](auto& policy, auto& card) {
             page.add(card.slowdown, {{"gpu", card.gpu}, {"policy", policy}});
           });
}

void add_daemon(Page& page, const DaemonFigures& figures) {
  std::set<std::string> codes;
  for (const Problem& problem : figures.problems) codes.emplace(name_of(problem.code));
  const auto about_storage = [](const std::string& code) {
    return code.starts_with("history_") || code.starts_with("state_");
  };
  page.family("build_info", "The daemon's version. Always 1.");
  page.add(1, {{"version", kVersion}});
  page.family("start_time_seconds", "When the daemon started.");
  page.add(to_unix_seconds(figures.started));
  page.family("healthy", "Whether /healthz reports no problem.");
  page.add(codes.empty());
  page.family("problem", "1 for each kind of problem that /healthz reports.");
  for (const std::string& code : codes) page.add(1, {{"code", code}});
  page.family("restart_needed", "Whether a reloaded setting waits for a restart.");
  page.add(figures.restart_needed);
  page.family("tls_expiry_timestamp_seconds", "When the TLS certificate ends.");
  page.add(unix_seconds_of(figures.certificate_ends));
  page.family("storage_up", "Whether the history and the saved state can be written.");
  page.add(std::none_of(codes.begin(), codes.end(), about_storage));
  page.family("storage_size_bytes", "Size of the history on disk.");
  page.add(static_cast<double>(figures.storage_bytes));
  page.family("energy_price_per_kwh", "The price of energy now.");
  page.add(figures.price_per_kwh, {{"currency", figures.currency}});
}

}  // namespace

std::shared_ptr<const std::string> MetricsPage::render(std::shared_ptr<const Snapshot> snapshot, DaemonFigures figures,
                                                       Accountant& accountant) {
  if (snapshot == snapshot_ && figures == figures_) return text_;
  snapshot_ = std::move(snapshot);
  figures_ = std::move(figures);
  const auto by_user = accountant.by_user(figures_.with_names);
  const auto by_job = figures_.with_names ? accountant.by_job() : EnergyCounters();
  const auto savings = accountant.savings();
  return text_ = std::make_shared<const std::string>(exposition_.render([&] {
           Page page{exposition_, *snapshot_};
           add_identity(page);
           add_sensors(page);
           add_caps(page);
           add_clock_limits(page);
           add_policies(page);
           add_tuning(page);
           add_work(exposition_, *snapshot_, figures_.with_names);
           add_jobs(exposition_, figures_.jobs, figures_.with_names);
           add_accounts(exposition_, by_user, by_job);
           add_savings(exposition_, savings);
           add_daemon(page, figures_);
         }));
}

}  // namespace gpuwatt
