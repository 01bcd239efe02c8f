// Every setting, with its help and its check. Flags and the file are both read through this table.

#include <fmt/format.h>
#include <fnmatch.h>

#include <array>
#include <cmath>

#include "apps/gpuwattd/config.hpp"
#include "collectors/registry.hpp"
#include "common/text.hpp"

namespace gpuwatt {
namespace {

template <typename Field, typename T>
Status assign(Field& field, Result<T> value) {
  if (!value) return value.error();
  field = *std::move(value);
  return {};
}

template <typename Field, typename T>
Status set(Field& field, T value) {
  field = std::move(value);
  return {};
}

Result<std::string> some_path(const std::string& text) {
  if (text.empty() || text.find('\0') != std::string::npos) return bad_input("expected a path");
  return text;
}

std::vector<std::string> items_of(const std::string& text) {
  std::vector<std::string> items;
  for (const auto item : split(text, ',')) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

Result<Duration> duration_within(const std::string& text, Duration shortest, Duration longest = Duration::max()) {
  auto span = parse_duration(text);
  if (span && *span < shortest)
    return bad_input(fmt::format("{} is too short: the least is {}", quote(text), format_duration(shortest)));
  if (span && *span > longest)
    return bad_input(fmt::format("{} is too long: the most is {}", quote(text), format_duration(longest)));
  return span;
}

Result<double> number_within(const std::string& text, double min, double max) {
  const auto number = parse_typed_number(text);
  if (number && *number >= min && *number <= max) return *number;
  return bad_input(
      fmt::format("expected a number from {:g} to {:g}, with a point for decimals, not {}", min, max, quote(text)));
}

Result<int> whole_percent(const std::string& text) {
  const auto percent = parse_integer(text);
  if (percent && *percent >= 10 && *percent <= 100) return static_cast<int>(*percent);
  return bad_input(fmt::format("expected a whole percentage from 10 to 100, not {}", quote(text)));
}

Result<std::int64_t> history_size(const std::string& text) {
  constexpr std::array<std::pair<std::string_view, double>, 4> kUnits{
      {{"mb", 1e6}, {"gb", 1e9}, {"mib", kMebibyte}, {"gib", kGibibyte}}};
  const std::string lower = to_lower(trim(text));
  for (const auto& [name, bytes] : kUnits) {
    const auto count = lower.ends_with(name) ? parse_number(lower.substr(0, lower.size() - name.size())) : std::nullopt;
    if (count && *count * bytes >= 1e6 && *count * bytes <= 1e15) return std::llround(*count * bytes);
  }
  return bad_input(fmt::format("expected a size of 1MB or more in MB, GB, MiB or GiB, not {}", quote(text)));
}

Result<std::vector<std::string>> collector_names(const std::string& text) {
  auto names = items_of(to_lower(text));
  if (const auto made = make_collectors(names, {}); !made) return made.error();
  return names;
}

/// Indexes are refused, since they pass to another card when one is added.
Result<std::vector<std::string>> clock_limit_ids(const std::string& text) {
  auto ids = items_of(to_lower(text));
  for (std::string& id : ids) {
    if (id == "all") continue;
    if (std::ranges::count(id, ':') == 1) id.insert(0, "0000:");
    if (::fnmatch("[0-9a-f]*[0-9a-f]:[0-9a-f][0-9a-f]:[0-9a-f][0-9a-f].[0-7]", id.c_str(), 0) == 0) continue;
    return bad_input(fmt::format(R"(expected "all" or ids such as "0000:03:00.0", not {})", quote(id)));
  }
  return ids;
}

Result<std::string> log_level_name(const std::string& text) {
  constexpr std::array<std::string_view, 4> kLevels{"debug", "info", "warning", "error"};
  if (std::find(kLevels.begin(), kLevels.end(), to_lower(text)) != kLevels.end()) return to_lower(text);
  return bad_input(fmt::format("unknown level {}: {}", quote(text), suggest(text, kLevels)));
}

Result<bool> needs_token(const std::string& text) {
  const std::string word = to_lower(text);
  if (word == "open" || word == "token") return word == "token";
  return bad_input(fmt::format("expected open or token, not {}", quote(text)));
}

using Kind = Setting::Kind;
using Takes = Setting::Takes;
using Value = const std::string&;

// clang-format off
constexpr auto kSettings = std::to_array<Setting>({
    {"listen", Kind::text, Takes::restart, "HOST:PORT", "Where the API and the page are served (127.0.0.1:10210)",
     [](Config& c, Value v) { return assign(c.listen, parse_endpoint(v)); }},
    {"metrics_listen", Kind::text, Takes::restart, "HOST:PORT", "A second address, for /metrics and /healthz alone",
     [](Config& c, Value v) {
       return v.empty() ? set(c.metrics_listen, std::nullopt) : assign(c.metrics_listen, parse_endpoint(v));
     }},
    {"tls_listen", Kind::text, Takes::restart, "HOST:PORT", "A further address for the API and the page, over TLS",
     [](Config& c, Value v) {
       return v.empty() ? set(c.tls_listen, std::nullopt) : assign(c.tls_listen, parse_endpoint(v));
     }},
    {"tls_cert", Kind::text, Takes::reload, "FILE", "The certificate for TLS and its chain, in PEM",
     [](Config& c, Value v) { return assign(c.tls_cert, path_of_secret(v)); }},
    {"tls_key", Kind::text, Takes::reload, "FILE", "The certificate's private key, in PEM",
     [](Config& c, Value v) { return assign(c.tls_key, path_of_secret(v)); }},
    {"socket", Kind::text, Takes::restart, "PATH", "The API's Unix socket; empty for none (/run/gpuwatt/api.sock)",
     [](Config& c, Value v) { return set(c.socket, v); }},
    {"state_dir", Kind::text, Takes::restart, "DIR", "Holds the history, the saved caps and the token (/var/lib/gpuwatt)",
     [](Config& c, Value v) { return assign(c.state_dir, some_path(v)); }},
    {"token_file", Kind::text, Takes::reload, "FILE", "The token for changes; made if missing (token in the state folder)",
     [](Config& c, Value v) { return assign(c.token_file, path_of_secret(v)); }},
    {"read_access", Kind::text, Takes::reload, "WHO", "open, or token if reading over TCP needs a token (open)",
     [](Config& c, Value v) { return assign(c.reading_needs_token, needs_token(v)); }},
    {"allowed_hosts", Kind::list, Takes::reload, "LIST", "Further Host names that a loopback address answers to",
     [](Config& c, Value v) { return set(c.allowed_hosts, items_of(v)); }},
    {"interval", Kind::text, Takes::restart, "DURATION", "Time between samples, from 100ms to 1m (1s)",
     [](Config& c, Value v) { return assign(c.collector_options.interval, duration_within(v, 100ms, 1min)); }},
    {"collectors", Kind::list, Takes::restart, "LIST", "Of amdgpu, hip, wsl and nvml (auto)",
     [](Config& c, Value v) { return assign(c.collectors, collector_names(v)); }},
    {"sysfs_root", Kind::text, Takes::restart, "DIR", "Where sysfs is (/sys)",
     [](Config& c, Value v) { return assign(c.collector_options.sysfs_root, some_path(v)); }},
    {"proc_root", Kind::text, Takes::restart, "DIR", "Where procfs is (/proc)",
     [](Config& c, Value v) { return assign(c.collector_options.proc_root, some_path(v)); }},
    {"pod_log_dir", Kind::text, Takes::restart, "DIR", "Where the kubelet's folders give pods' names (/var/log/pods)",
     [](Config& c, Value v) { return assign(c.collector_options.pod_log_dir, some_path(v)); }},
    {"dev_root", Kind::text, Takes::restart, "DIR", "Where the device files are (/dev)",
     [](Config& c, Value v) { return assign(c.collector_options.dev_root, some_path(v)); }},
    {"hip_library", Kind::text, Takes::restart, "FILE", "The libamdhip64 to use (searched for)",
     [](Config& c, Value v) { return set(c.collector_options.hip_library, v); }},
    {"read_only", Kind::flag, Takes::restart, "", "Never write a cap",
     [](Config& c, Value v) { return set(c.collector_options.read_only, v == "true"); }},
    {"demo", Kind::flag, Takes::restart, "", "Run on a simulated Radeon AI PRO R9700; needs no root",
     [](Config& c, Value v) { return set(c.demo, v == "true"); }},
    {"keep_awake", Kind::flag, Takes::restart, "", "Sample idle cards at the full rate, which keeps them from sleeping",
     [](Config& c, Value v) { return set(c.collector_options.keep_awake, v == "true"); }},
    {"nvidia_caps", Kind::flag, Takes::restart, "", "Allow caps on NVIDIA cards",
     [](Config& c, Value v) { return set(c.collector_options.nvidia_caps, v == "true"); }},
    {"clock_limits", Kind::list, Takes::restart, "LIST", "Experimental: the cards whose core clock may be limited, by id, or all",
     [](Config& c, Value v) { return assign(c.collector_options.clock_limits, clock_limit_ids(v)); }},
    {"floor_percent", Kind::number, Takes::reload, "N", "Where policies stop on a card without a minimum, in % of its default (50)",
     [](Config& c, Value v) { return assign(c.floor_percent, whole_percent(v)); }},
    {"long_job", Kind::text, Takes::reload, "DURATION", "A program that has worked for this long is recorded as a job (10m)",
     [](Config& c, Value v) { return assign(c.long_job, duration_within(v, 100ms, 24h * 365)); }},
    {"idle_after", Kind::text, Takes::reload, "DURATION", "A job that holds its card without working for this long is idle (10m)",
     [](Config& c, Value v) { return assign(c.idle_after, duration_within(v, 100ms, 24h * 365)); }},
    {"time_zone", Kind::text, Takes::restart, "NAME", "For schedules and days, such as Europe/Berlin (the machine's)",
     [](Config& c, Value v) { return assign(c.time_zone, parse_zone(v)); }},
    {"price_per_kwh", Kind::number, Takes::reload, "N", "The price of energy at times that have no other",
     [](Config& c, Value v) { return assign(c.price_per_kwh, number_within(v, 0, 1e6)); }},
    {"currency", Kind::text, Takes::reload, "TEXT", "Shown with costs, such as EUR",
     [](Config& c, Value v) { return set(c.currency, printable(v)); }},
    {"keep_samples", Kind::text, Takes::reload, "DURATION", "How long single samples are kept (7d)",
     [](Config& c, Value v) { return assign(c.retention.samples, duration_within(v, 1h)); }},
    {"keep_minutes", Kind::text, Takes::reload, "DURATION", "How long minutes are kept (90d)",
     [](Config& c, Value v) { return assign(c.retention.minutes, duration_within(v, 1h)); }},
    {"keep_hours", Kind::text, Takes::reload, "DURATION", "How long hours are kept (forever)",
     [](Config& c, Value v) {
       return to_lower(v) == "forever" ? set(c.retention.hours, std::nullopt) : assign(c.retention.hours, duration_within(v, 24h));
     }},
    {"max_history_size", Kind::text, Takes::reload, "SIZE", "Beyond this, the oldest history goes first (2GiB)",
     [](Config& c, Value v) { return assign(c.retention.max_bytes, history_size(v)); }},
    {"log_level", Kind::text, Takes::reload, "LEVEL", "Of debug, info, warning and error (info)",
     [](Config& c, Value v) { return assign(c.log_level, log_level_name(v)); }},
});
// clang-format on

}  // namespace

std::string Setting::flag_name() const {
  std::string name = "--" + std::string(key);
  std::replace(name.begin(), name.end(), '_', '-');
  return name;
}

std::span<const Setting> all_settings() {
  return kSettings;
}

}  // namespace gpuwatt
