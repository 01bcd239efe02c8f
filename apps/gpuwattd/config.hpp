#pragma once

#include <map>
#include <span>

#include "api/http/access.hpp"
#include "api/http/listener.hpp"
#include "api/http/tls.hpp"
#include "collectors/device.hpp"
#include "daemon/accounting/prices.hpp"
#include "daemon/history/history.hpp"
#include "daemon/notify/target.hpp"
#include "daemon/policy/policy.hpp"

namespace gpuwatt {

inline constexpr const char* kDefaultConfigFile = "/etc/gpuwatt/gpuwatt.toml";
inline constexpr const char* kDefaultSocket = "/run/gpuwatt/api.sock";
inline constexpr int kExitUsage = 2;

/// Settings as text, by key.
using SettingTexts = std::map<std::string, std::string, std::less<>>;

struct Config {
  std::string file;    ///< Empty if there is none.
  SettingTexts given;  ///< What the flags and the file said.
  /// By key, the first fault for which a start went on without an optional setting or table.
  std::map<std::string, std::string, std::less<>> left_out;
  bool has_secrets = false;

  Endpoint listen{"127.0.0.1", 10210};
  std::optional<Endpoint> metrics_listen;
  std::optional<Endpoint> tls_listen;
  std::string tls_cert;
  std::string tls_key;
  std::optional<std::string> socket;  ///< Empty: the default, if it can be had. An empty path: none.
  std::string state_dir;
  std::string token_file;
  std::vector<NamedToken> tokens;
  bool reading_needs_token = false;
  std::vector<std::string> collectors{"auto"};
  CollectorOptions collector_options;
  bool demo = false;
  cctz::time_zone time_zone;
  int floor_percent = 50;
  Duration long_job = 10min;
  Duration idle_after = 10min;
  std::optional<double> price_per_kwh;
  std::vector<Tariff> tariffs;
  std::string currency;
  std::vector<std::string> allowed_hosts;
  Retention retention;
  std::string log_level = "info";
  std::vector<Policy> policies;
  std::vector<notify::Target> notify_targets;
};

/// One key of the file, which is also the flag of that name with dashes.
struct Setting {
  enum class Kind { text, flag, number, list };
  enum class Takes { restart, reload };

  std::string_view key;
  Kind kind;
  Takes takes;
  const char* placeholder;
  const char* help;
  /// Every kind arrives as text: a flag as "true" or "false", a list with commas.
  Status (*apply)(Config& config, const std::string& text);

  std::string flag_name() const;
};

std::span<const Setting> all_settings();

struct Flags {
  std::string config_file;  ///< Empty: the default file, if there is one.
  bool check_config = false;
  SettingTexts settings;
};

/// After help, the version or a usage error has been printed, gives the status to exit with.
Result<Flags, int> parse_flags(int argc, char** argv);

/// At a start, nothing optional is a reason to leave the cards without their caps: a file that is missing, a policy
/// that can never apply, or a fault in what `Config::left_out` then lists.
enum class Checks { to_start, all };

/// The defaults, then the file, then the flags.
Result<Config> load_config(const Flags& flags, Checks checks);

Result<TlsIdentity> load_certificate(const Config& config);

/// Empty, unless the file holds secrets and every user can reach and read it.
Reason check_permissions(const Config& config);

}  // namespace gpuwatt
