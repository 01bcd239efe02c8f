// Reads the TOML file, and puts it together with the flags.

#include "apps/gpuwattd/config.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "api/http/token_file.hpp"
#include "apps/gpuwattd/config_text.hpp"
#include "common/text.hpp"
#include "protocol/wording/service.hpp"

namespace gpuwatt {
namespace {

/// Going without one of these writes no other cap, opens nothing and deletes nothing.
constexpr auto kOptionalKeys = std::to_array<std::string_view>(
    {"notify", "tokens", "tariff", "price_per_kwh", "currency", "token_file", "metrics_listen", "tls_listen",
     "tls_cert", "tls_key", "allowed_hosts", "long_job", "idle_after", "log_level"});

const Setting* find_setting(std::string_view key) {
  const auto settings = all_settings();
  const auto found = std::ranges::find(settings, key, &Setting::key);
  return found == settings.end() ? nullptr : &*found;
}

Status apply_setting(const Setting& setting, const std::string& text, Config& config) {
  config.given[std::string(setting.key)] = text;
  return setting.apply(config, text);
}

Result<std::string> text_of(const toml::node& node, Setting::Kind kind) {
  using Kind = Setting::Kind;
  if (kind == Kind::flag) {
    if (!node.is_boolean()) return bad_input("expected true or false, without quotes");
    return std::string(node.value_or(false) ? "true" : "false");
  }
  if (kind == Kind::number) {
    if (node.is_string()) return node.value_or(std::string());
    if (!node.is_number()) return bad_input("expected a number");
    return fmt::format("{}", node.value_or(0.0));
  }
  if (node.is_string()) return node.value_or(std::string());
  if (kind == Kind::text) return bad_input(R"(expected text in quotes, with its unit if it has one, such as "1s")");
  const auto* items = node.as_array();
  if (items == nullptr || !(items->empty() || items->is_homogeneous(toml::node_type::string))) {
    return bad_input(R"(expected a list of texts, such as ["a", "b"])");
  }
  std::string joined;
  for (const toml::node& item : *items) joined += item.value_or(std::string()) + ",";
  return joined;
}

Json json_of(const toml::node& node) {
  if (const auto* table = node.as_table()) {
    Json object = Json::object();
    for (const auto& [key, value] : *table) object[std::string(key.str())] = json_of(value);
    return object;
  }
  if (const auto* array = node.as_array()) {
    Json list = Json::array();
    for (const toml::node& item : *array) list.push_back(json_of(item));
    return list;
  }
  if (const auto* time = node.as_time(); time != nullptr && time->get().second == 0) {
    return fmt::format("{:02}:{:02}", time->get().hour, time->get().minute);
  }
  if (const auto integer = node.value_exact<std::int64_t>())
    return *integer < 0 ? Json(*integer) : Json(std::uint64_t(*integer));
  if (node.is_floating_point()) return node.value_or(0.0);
  if (node.is_boolean()) return node.value_or(false);
  return node.value_or(std::string("a date or time"));
}

/// Adds each text that stands anywhere in `node`.
void gather_texts(const Json& node, std::vector<std::string>& texts) {
  if (node.is_string()) texts.push_back(node.get<std::string>());
  if (!node.is_structured()) return;
  for (const Json& item : node) gather_texts(item, texts);
}

/// A setting that follows a table by mistake, and so belongs to it.
const toml::key* misplaced_setting(const toml::node& node, bool is_target) {
  if (const auto* tables = node.as_array()) {
    for (const toml::node& table : *tables) {
      if (const auto* key = misplaced_setting(table, is_target)) return key;
    }
  }
  if (!node.is_table()) return nullptr;
  for (const auto& [key, value] : *node.as_table()) {
    if (const auto* inner = misplaced_setting(value, is_target)) return inner;
    if (!value.is_table() && find_setting(key.str()) != nullptr && !(is_target && key == "token_file")) return &key;
  }
  return nullptr;
}

class ConfigFile {
 public:
  ConfigFile(Config& config, Checks checks) : config_(config), checks_(checks) {}

  Status read() {
    const auto text = read_file(config_.file);
    if (!text) return text.error();
    if (const auto fit = check_config_text(config_.file, *text); !fit) return fit.error();
    try {
      for (const auto& [key, node] : toml::parse(*text)) {
        if (const auto* stray = misplaced_setting(node, key == "notify"))
          return at(stray->source(), fmt::format("{} must come before the first [table]", stray->str()));
        texts_.clear();
        gather_texts(json_of(node), texts_);
        if (auto taken = unless_optional(key.str(), read_entry(key.str(), node)); !taken) return taken;
      }
    } catch (const toml::parse_error& error) {
      return at(error.source(), explain_syntax_error(*text, error.source().begin.line, error.description()));
    }
    return {};
  }

 private:
  Error at(const toml::source_region& place, std::string_view message) const {
    return bad_input(
        fmt::format("{}, line {}: {}", config_.file, place.begin.line, without_values(std::string(message), texts_)));
  }

  Status unless_optional(std::string_view key, Status taken) {
    if (taken || checks_ == Checks::all || std::ranges::count(kOptionalKeys, key) == 0) return taken;
    config_.left_out.emplace(key, taken.error().message());
    return {};
  }

  Status read_entry(std::string_view key, const toml::node& node) {
    if (key == "policies") return read_policies(node);
    if (key == "tariff") return read_tariffs(node);
    if (key == "tokens")
      return read_named(key, node, "token", "[tokens.prometheus]", parse_named_token, config_.tokens);
    if (key == "notify") {
      config_.has_secrets = true;
      return read_named(key, node, "target", "[notify.phone]", notify::parse_target, config_.notify_targets);
    }
    const Setting* setting = find_setting(key);
    if (setting == nullptr) {
      std::vector<std::string_view> keys{"policies", "tariff", "tokens", "notify"};
      for (const Setting& known : all_settings()) keys.push_back(known.key);
      return at(node.source(), fmt::format("unknown key {}: {}", quote(key), suggest(key, keys)));
    }
    const auto text = text_of(node, setting->kind);
    const auto applied = text ? apply_setting(*setting, *text, config_) : text.error();
    if (!applied) return at(node.source(), fmt::format("{}: {}", key, applied.error().message()));
    return {};
  }

  Status read_policies(const toml::node& node) {
    constexpr std::string_view kShape = "each policy is a table with a name of its own, such as [policies.office]";
    if (!node.is_table()) return at(node.source(), kShape);
    for (const auto& [name, table] : *node.as_table()) {
      if (!table.is_table()) return at(table.source(), kShape);
      auto policy = parse_policy(std::string(name.str()), json_of(table));
      const auto error = policy ? check_policy(*policy) : policy.error();
      if (error) {
        const toml::node* culprit = error->key.empty() ? nullptr : table.at_path(error->key).node();
        return at((culprit != nullptr ? *culprit : table).source(),
                  fmt::format("policy {}: {}", printable(name.str()), error->message));
      }
      policy->origin = PolicyOrigin::file;
      config_.policies.push_back(*std::move(policy));
    }
    return {};
  }

  Status read_tariffs(const toml::node& node) {
    if (!node.is_array_of_tables()) return at(node.source(), "each tariff starts with [[tariff]], in double brackets");
    for (const toml::node& table : *node.as_array()) {
      if (config_.tariffs.size() == kMaxTariffs)
        return at(table.source(), fmt::format("there may be at most {} tariffs: send dated prices", kMaxTariffs));
      const auto tariff = parse_tariff(json_of(table));
      if (!tariff) return at(table.source(), "tariff: " + tariff.error().message());
      config_.tariffs.push_back(*tariff);
    }
    return {};
  }

  /// Reads each [section.NAME] table into `items`.
  template <typename T>
  Status read_named(std::string_view key, const toml::node& node, std::string_view noun, std::string_view example,
                    Result<T> (*parse)(const std::string&, const Json&), std::vector<T>& items) {
    const auto shape = fmt::format("each {} is a table with a name of its own, such as {}", noun, example);
    if (!node.is_table()) return at(node.source(), shape);
    for (const auto& [name, table] : *node.as_table()) {
      const auto item = table.is_table() ? parse(std::string(name.str()), json_of(table)) : bad_input(shape);
      if (item) {
        items.push_back(*item);
        continue;
      }
      const Error fault = at(table.source(), fmt::format("{} {}: {}", noun, quote(name.str()), item.error().message()));
      if (auto passed = unless_optional(key, fault); !passed) return passed;
    }
    return {};
  }

  std::optional<FieldError> check_policy(const Policy& policy) const {
    if (policy.spec.span)
      return FieldError{"for", "for: a policy cannot remove itself from this file; use `gpuwatt policy set --for`"};
    if (checks_ == Checks::all && policy.conditions.mistake()) return policy.conditions.mistake();
    for (const std::string& id : policy.spec.gpus.ids.value_or(std::vector<std::string>())) {
      const bool short_address = id.size() == 7 && id[2] == ':' && id[5] == '.';
      if (!id.empty() && !parse_integer(id) && !short_address && to_lower(id) != "all") continue;
      return FieldError{"gpus",
                        fmt::format(R"(gpus: {} is not an id such as "0000:03:00.0", which `gpuwatt status` shows; )"
                                    "an index can change with the hardware",
                                    quote(id))};
    }
    return std::nullopt;
  }

  Config& config_;
  Checks checks_;
  std::vector<std::string> texts_;  // Of the entry that is being read.
};

/// The demo needs no root, and must not mix with a real daemon's data.
std::string default_state_dir(bool demo) {
  if (!demo) return "/var/lib/gpuwatt";
  const char* const state_home = std::getenv("XDG_STATE_HOME");
  const char* const home = std::getenv("HOME");
  if (state_home != nullptr && *state_home == '/') return std::string(state_home) + "/gpuwatt-demo";
  return home != nullptr ? std::string(home) + "/.local/state/gpuwatt-demo" : "gpuwatt-demo";
}

/// The machine's zone under its IANA name, which a browser can use. cctz names it after its file.
cctz::time_zone machine_zone() {
  constexpr std::string_view kFolder = "zoneinfo/";
  const cctz::time_zone local = cctz::local_time_zone();
  if (!local.name().starts_with('/')) return local;
  std::error_code not_a_link;
  const std::string target = std::filesystem::read_symlink(local.name(), not_a_link);
  const std::string path = not_a_link ? local.name() : target;
  const auto folder = path.find(kFolder);
  const auto named = parse_zone(folder == std::string::npos ? "" : path.substr(folder + kFolder.size()));
  return named ? *named : local;
}

/// The installed file is closed, and the demo needs no root.
std::string default_file(const Flags& flags) {
  const auto demo = flags.settings.find("demo");
  const int needed = demo != flags.settings.end() && demo->second == "true" ? R_OK : F_OK;
  return ::access(kDefaultConfigFile, needed) == 0 ? kDefaultConfigFile : "";
}

Status check_files(const Config& config) {
  for (const notify::Target& target : config.notify_targets) {
    if (const auto read = target.read_files(); !read)
      return bad_input(fmt::format("target {}: {}", quote(target.name), read.error().message()));
  }
  if (!config.tls_listen) return {};
  const auto certificate = load_certificate(config);
  return certificate ? Status() : certificate.error();
}

}  // namespace

Result<TlsIdentity> load_certificate(const Config& config) {
  if (config.tls_cert.empty() || config.tls_key.empty()) return bad_input("tls_listen needs tls_cert and tls_key");
  return TlsIdentity::load(config.tls_cert, config.tls_key);
}

Reason check_permissions(const Config& config) {
  namespace fs = std::filesystem;
  if (!config.has_secrets) return {};
  std::error_code failure;
  const auto allows = [&](const fs::path& path, fs::perms needed) {
    return (fs::status(path, failure).permissions() & needed) == needed && !failure;
  };
  fs::path path = fs::canonical(config.file, failure);
  if (!allows(path, fs::perms::others_read)) return {};
  while (path.has_relative_path()) {
    path = path.parent_path();
    if (!allows(path, fs::perms::others_exec)) return {};
  }
  return why::config_open(config.file, config.file);
}

Result<Config> load_config(const Flags& flags, Checks checks) {
  Config config{.time_zone = machine_zone()};
  config.file = flags.config_file.empty() ? default_file(flags) : flags.config_file;
  if (!config.file.empty()) {
    if (const auto read = ConfigFile(config, checks).read(); !read) return read.error();
  }
  for (const auto& [key, text] : flags.settings) {
    const Setting& setting = *find_setting(key);
    if (const auto applied = apply_setting(setting, text, config); !applied) {
      return bad_input(fmt::format("{}: {}", setting.flag_name(), applied.error().message()));
    }
  }
  if (config.demo && config.collector_options.sysfs_root != CollectorOptions().sysfs_root) {
    return bad_input("demo brings a sysfs tree of its own: leave out sysfs_root");
  }
  if (config.state_dir.empty()) config.state_dir = default_state_dir(config.demo);
  if (!config.given.contains("token_file")) config.token_file = config.state_dir + "/token";
  if (const auto usable = checks == Checks::all ? check_files(config) : Status(); !usable) return usable.error();
  return config;
}

}  // namespace gpuwatt
