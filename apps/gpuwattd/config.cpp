// Reads the TOML file, and puts it together with the flags.

#include "apps/gpuwattd/config.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "api/http/token_file.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace gpuwatt {
namespace {

constexpr std::size_t kMaxConfigBytes = kMebibyte;
constexpr int kMaxKeyParts = 16;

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

bool has_deep_key(std::string_view line) {
  int parts = 1;
  char open_quote = 0;
  for (std::size_t at = 0; at < line.size() && (open_quote != 0 || line[at] != '#'); ++at) {
    const char c = line[at];
    if (open_quote != 0) {
      if (c == '\\' && open_quote == '"') ++at;
      if (c == open_quote) open_quote = 0;
      continue;
    }
    if (c == '"' || c == '\'') open_quote = c;
    if (c == '=' || c == ',') parts = 1;
    if (c == '.' && ++parts > kMaxKeyParts) return true;
  }
  return false;
}

/// The first line with a key of too many parts, or 0. toml++ nests a table for each, and overflows the stack.
std::size_t line_of_deep_key(std::string_view text) {
  std::size_t number = 0;
  for (const auto line : split(text, '\n')) {
    ++number;
    if (has_deep_key(line)) return number;
  }
  return 0;
}

/// Names a character that a web page or an editor put in, and that looks like the right one.
std::string_view lookalike_in(std::string_view line) {
  const auto has = [&](std::string_view part) { return trim(line).find(part) != std::string_view::npos; };
  if (has("\u00a0")) return ": it holds a no-break space, so type its spaces again";
  if (has("“") || has("”")) return ": it holds curly quotes, so type straight ones";
  return has("\r") ? ": its lines end in CR alone, so save it with LF or CRLF" : "";
}

class ConfigFile {
 public:
  ConfigFile(Config& config, Checks checks) : config_(config), checks_(checks) {}

  Status read() {
    const auto text = read_file(config_.file);
    if (!text) return text.error();
    if (text->size() > kMaxConfigBytes) return bad_input(config_.file + " is over the limit of 1 MiB");
    if (const auto line = line_of_deep_key(*text))
      return bad_input(fmt::format("{}, line {}: a key has at most {} parts", config_.file, line, kMaxKeyParts));
    if (text->find('\0') != std::string::npos) {
      return bad_input(config_.file + " is not UTF-8 (it looks like UTF-16): save it again as UTF-8");
    }
    try {
      for (const auto& [key, node] : toml::parse(*text)) {
        if (auto taken = read_entry(key.str(), node); !taken) return taken;
      }
    } catch (const toml::parse_error& error) {
      const auto lines = split(*text, '\n');
      const std::size_t line = std::clamp<std::size_t>(error.source().begin.line, 1, lines.size());
      const auto culprit = lines[line - 1];
      if (to_lower(culprit).find("url") != std::string::npos || culprit.find("://") != std::string::npos) {
        return at(error.source(),
                  R"(not valid TOML. The line is not shown, since it may hold a secret: write url = "...")");
      }
      return at(error.source(), fmt::format("{}, in {}{}", printable(error.description()), quote(trim(culprit)),
                                            lookalike_in(culprit)));
    }
    return {};
  }

 private:
  Error at(const toml::source_region& place, std::string_view message) const {
    return bad_input(fmt::format("{}, line {}: {}", config_.file, place.begin.line, message));
  }

  Status read_entry(std::string_view key, const toml::node& node) {
    if (key == "policies") return read_policies(node);
    if (key == "tariff") return read_tariffs(node);
    if (key == "tokens") return read_named(node, "token", "[tokens.prometheus]", parse_named_token, config_.tokens);
    if (key == "notify")
      return read_named(node, "target", "[notify.phone]", notify::parse_target, config_.notify_targets);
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
                  fmt::format("policy {}: {}", printable(name.str()),
                              find_setting(error->key) != nullptr ? error->key + " must come before the first [table]"
                                                                  : error->message));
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
      for (const auto& [key, value] : *table.as_table()) {
        if (find_setting(key.str()) == nullptr) continue;
        return at(value.source(),
                  fmt::format("{} must come before the first [table]; a tariff has per_kwh and when", key.str()));
      }
      const auto tariff = parse_tariff(json_of(table));
      if (!tariff) return at(table.source(), "tariff: " + tariff.error().message());
      config_.tariffs.push_back(*tariff);
    }
    return {};
  }

  /// Reads each [section.NAME] table into `items`.
  template <typename T>
  Status read_named(const toml::node& node, std::string_view noun, std::string_view example,
                    Result<T> (*parse)(const std::string&, const Json&), std::vector<T>& items) {
    const auto shape = fmt::format("each {} is a table with a name of its own, such as {}", noun, example);
    if (!node.is_table()) return at(node.source(), shape);
    for (const auto& [name, table] : *node.as_table()) {
      if (!table.is_table()) return at(table.source(), shape);
      const auto item = parse(std::string(name.str()), json_of(table));
      if (!item) return at(table.source(), fmt::format("{} {}: {}", noun, quote(name.str()), item.error().message()));
      items.push_back(*item);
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

}  // namespace

Result<Config> load_config(const Flags& flags, Checks checks) {
  Config config{.time_zone = machine_zone()};
  config.file = flags.config_file.empty() && path_exists(kDefaultConfigFile) ? kDefaultConfigFile : flags.config_file;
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
  if (config.token_file.empty()) config.token_file = config.state_dir + "/token";
  if (config.tls_listen) {
    if (config.tls_cert.empty() || config.tls_key.empty()) return bad_input("tls_listen needs tls_cert and tls_key");
    auto certificate = TlsIdentity::load(config.tls_cert, config.tls_key);
    if (!certificate) return certificate.error();
    config.certificate = *std::move(certificate);
  }
  return config;
}

}  // namespace gpuwatt
