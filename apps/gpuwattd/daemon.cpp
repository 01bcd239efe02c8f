#include "apps/gpuwattd/daemon.hpp"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "api/http/token_file.hpp"
#include "apps/gpuwattd/all_clears.hpp"
#include "apps/gpuwattd/logging.hpp"
#include "collectors/registry.hpp"
#include "common/text.hpp"
#include "common/version.hpp"
#include "protocol/wording/service.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kControlTimeout = 20s;

std::string read_boot_id(const std::string& proc_root) {
  for (const std::string& root : {proc_root, std::string("/proc")}) {
    if (const auto id = read_file(root + "/sys/kernel/random/boot_id")) return std::string(trim(*id));
  }
  return {};
}

std::string read_hostname() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

void copy_reloadable(const Config& config, ApiSettings& settings) {
  settings.access.allowed_hosts = config.allowed_hosts;
  settings.access.reading_needs_token = config.reading_needs_token;
  settings.control.floor_percent = config.floor_percent;
  settings.price_per_kwh = config.price_per_kwh;
  settings.currency = config.currency;
}

AccountingSettings accounting_settings(const Config& config) {
  const CollectorOptions& options = config.collector_options;
  return {config.state_dir, options.interval, under_wsl(options.dev_root), config.long_job, config.idle_after};
}

std::vector<std::string> keys_needing_restart(const Config& running, const Config& loaded) {
  std::vector<std::string> keys;
  for (const Setting& setting : all_settings()) {
    const auto text_in = [&](const Config& config) {
      const auto found = config.given.find(setting.key);
      return found == config.given.end() ? std::nullopt : std::optional(found->second);
    };
    if (setting.takes == Setting::Takes::restart && text_in(loaded) != text_in(running)) keys.emplace_back(setting.key);
  }
  return keys;
}

Reason reloaded_but_for(const std::vector<std::string>& keys) {
  std::vector<Reason> changes;
  changes.reserve(keys.size());
  for (const std::string& key : keys) changes.push_back(why::restart_needed(key));
  return keys.empty() ? why::config_reloaded() : why::config_reloaded_in_part(changes);
}

}  // namespace

Result<std::unique_ptr<Daemon>> Daemon::start(Config config) {
  std::unique_ptr<Daemon> daemon(new Daemon(std::move(config)));
  Daemon& self = *daemon;
  const Config& settings = self.config_;
  spdlog::info("gpuwattd {}, with its state in {}{}", kVersion, settings.state_dir,
               settings.collector_options.read_only ? "; read-only" : "");
  if (const auto locked = self.lock_.take(settings.state_dir); !locked) return locked.error();
  auto collectors = self.open_collectors();
  if (!collectors) return collectors.error();
  if (const auto claimed = self.claim_socket(); !claimed) return claimed.error();
  self.start_control(*std::move(collectors));

  if (!settings.left_out.empty()) {
    std::vector<Reason> faults;
    faults.reserve(settings.left_out.size());
    for (const auto& [key, fault] : settings.left_out) faults.emplace_back(fault);
    self.api_settings_.problems.push_back({ProblemCode::config_rejected, why::config_left_out(faults)});
    self.announce({.type = EventType::config_rejected, .reason = why::config_left_out(faults)});
  }
  static_cast<void>(self.read_token(settings));
  self.read_named_tokens();
  self.retry();
  // A demo has no caps to keep, so it is of no use without its port.
  if (settings.demo && !self.listening_.contains("listen")) {
    self.stop();
    return Error{Fault::system, "the demo needs its port: choose another with --listen"};
  }
  self.server_->start();
  return daemon;
}

Result<std::vector<std::shared_ptr<Collector>>> Daemon::open_collectors() {
  CollectorOptions options = config_.collector_options;
  if (config_.demo) {
    auto card = DemoCard::start(config_.state_dir + "/demo");
    if (!card) return card.error();
    demo_ = *std::move(card);
    options.sysfs_root = demo_->sysfs_root();
    options.simulated = true;
  } else if (!path_exists(options.sysfs_root)) {
    return file_error("read sysfs_root", options.sysfs_root);
  }
  return make_collectors(config_.collectors, options);
}

/// Fails only if another daemon answers there, since the two would fight over the cards. A demo, or a daemon with a
/// port of its own, may do without the default socket.
Status Daemon::claim_socket() {
  const std::string path = config_.socket.value_or(kDefaultSocket);
  if (path.empty()) return {};
  auto socket = listen_on_socket(path);
  const bool may_be_second = !config_.socket && (config_.demo || config_.given.contains("listen"));
  if (socket) {
    socket_ = *std::move(socket);
  } else if (socket.error().fault == Fault::conflict && !may_be_second) {
    return socket.error();
  } else if (!config_.socket) {
    spdlog::warn("{}; going on without a Unix socket", socket.error().message());
  }
  return {};
}

void Daemon::start_control(std::vector<std::shared_ptr<Collector>> collectors) {
  const CollectorOptions& options = config_.collector_options;
  const std::string boot_id = read_boot_id(options.proc_root);
  api_settings_.access.hostname = read_hostname();
  api_settings_.control = {.interval = options.interval, .read_only = options.read_only, .zone = config_.time_zone};
  api_settings_.control.price_at = [this](WallTime time) { return prices_->per_kwh(time); };
  api_settings_.control.curves = [this] { return accounting_->curves.curves(); };
  api_settings_.control.learn = [this](Curve curve) { accounting_->curves.learn(std::move(curve)); };
  api_settings_.control.steps_on = [this](const Gpu& gpu) { return accounting_->jobs.steps_on(gpu.id); };
  api_settings_.demo = config_.demo;
  copy_reloadable(config_, api_settings_);
  notifier_.emplace(config_.state_dir, notify::Sender{api_settings_.access.hostname, config_.time_zone});
  notifier_->configure(config_.notify_targets);
  history_.emplace(config_.state_dir + "/gpuwatt.db", config_.retention, HistoryTiming(),
                   [this](const Event& event) { notifier_->notify({event}); });
  prices_.emplace(*history_);
  controller_.emplace(api_settings_.control, std::move(collectors),
                      StateFile(config_.state_dir + "/state.json", boot_id), *history_);
  accounting_.emplace(*history_, *controller_, *prices_, accounting_settings(config_));
  api_.emplace(*controller_, *history_, *accounting_, *notifier_, api_settings_);
  server_.emplace([this](const HttpRequest& request) { return api_->handle(request); });

  if (const auto crash = lock_.begin_run(boot_id)) announce(*crash);
  const auto start_id = announce({.type = EventType::daemon_started, .reason = why::daemon_started(kVersion)});
  configure_prices();
  const auto on_reading = [meter = accounting_->meter](const Gpu& gpu, Duration uptime, const Reading& reading) {
    meter->add(gpu, uptime, reading);
  };
  controller_->start(config_.policies, {[this](const Snapshot& snapshot) { on_round(snapshot); },
                                        [this](const Event& event) { on_event(event); }, on_reading,
                                        [this](const auto&... sample) { accounting_->on_sample(sample...); }});
  all_clears_.emplace("all-clears", false).repeat(clear_earlier_warnings(*history_, *controller_, start_id));
  log_cards();
}

/// With a fault in one of them, a part of the prices would give a wrong bill.
void Daemon::configure_prices() {
  if (loaded_.left_out.contains("tariff") || loaded_.left_out.contains("price_per_kwh")) return;
  if (const auto change = prices_->configure(loaded_.tariffs, loaded_.price_per_kwh, config_.time_zone))
    announce(*change);
}

/// A token that works is kept if the file turns bad.
Status Daemon::read_token(const Config& config) {
  const auto token = config.token_file.empty() ? bad_input("token_file has a fault") : load_token(config.token_file);
  if (!token && !api_settings_.access.token.empty()) return token.error();
  api_settings_.access.token_file = config.token_file;
  set_problem(ProblemCode::token_missing, token ? Reason() : why::token_missing(token.error().reason));
  if (token) api_settings_.access.token = *token;
  return {};
}

void Daemon::read_named_tokens() {
  const Status read = load_named_tokens(loaded_.tokens, api_settings_.access);
  set_problem(ProblemCode::token_rejected, read ? Reason() : read.error().reason);
}

/// One that works is kept if the files turn bad.
void Daemon::read_certificate() {
  const auto certificate = load_certificate(loaded_);
  if (certificate) {
    server_->set_certificate(*certificate);
    api_settings_.certificate_ends = certificate->not_after;
  }
  set_problem(ProblemCode::tls_unusable,
              api_settings_.certificate_ends ? Reason() : why::tls_unusable(certificate.error().reason));
}

/// Opens those that are not open yet, and gives the first failure.
Status Daemon::open_listeners() {
  Status first_failure;
  const auto serve = [&](const std::string& key, Result<Listener> listener, std::string_view what) {
    if (!listener && first_failure) first_failure = listener.error();
    if (!listener) return;
    listener->tls = key == "tls_listen";
    if (key == "metrics_listen") listener->via = ListenerKind::metrics;
    if (key == "socket") socket_path_ = listener->address;
    spdlog::info("serving {}", fmt::format(fmt::runtime(what), listener->address));
    server_->listen(*std::move(listener));
    listening_.insert(key);
  };
  const auto open = [&](const std::string& key, const std::optional<Endpoint>& endpoint, std::string_view what) {
    if (endpoint && !listening_.contains(key)) serve(key, listen_on(*endpoint), what);
  };
  if (socket_ || (socket_path_.empty() && !config_.socket.value_or("").empty()))
    serve("socket", socket_ ? *std::exchange(socket_, {}) : listen_on_socket(*config_.socket), "the API on {}");
  if (api_settings_.certificate_ends) open("tls_listen", config_.tls_listen, "the API and the page on https://{}/");
  open("metrics_listen", config_.metrics_listen, "metrics on http://{}/metrics");
  open("listen", config_.listen, "the API and the page on http://{}/");
  return first_failure;
}

void Daemon::retry() {
  prices_->load();
  if (has_problem(ProblemCode::token_missing)) static_cast<void>(read_token(loaded_));
  if (has_problem(ProblemCode::token_rejected)) read_named_tokens();
  if (config_.tls_listen && !api_settings_.certificate_ends) read_certificate();
  const Status opened = open_listeners();
  set_problem(ProblemCode::listen_failed, opened ? Reason() : why::listen_failed(opened.error().reason));
  set_problem(ProblemCode::config_open, check_permissions(loaded_));
  api_->reconfigure(api_settings_);
}

/// Logs a new one. An empty reason clears it.
void Daemon::set_problem(ProblemCode code, const Reason& reason) {
  const Problem problem{code, reason};
  if (std::ranges::count(api_settings_.problems, problem) > 0) return;
  std::erase_if(api_settings_.problems, [&](const Problem& known) { return known.code == code; });
  if (reason.empty()) return;
  api_settings_.problems.push_back(problem);
  if (code != ProblemCode::config_rejected) spdlog::error("{}", reason);  // That one has an event.
}

bool Daemon::has_problem(ProblemCode code) const {
  return std::ranges::count(api_settings_.problems, code, &Problem::code) > 0;
}

/// Unlike the controller's, it works before that has started. Gives the event's id.
std::int64_t Daemon::announce(Event event) {
  event.time = Instant::now().wall;
  event.actor = "daemon";
  spdlog::log(severity_of(event.type) == Severity::warning ? spdlog::level::warn : spdlog::level::info, "{}",
              event.reason);
  const Event stored = history_->add_event(std::move(event));
  on_event(stored);
  return stored.id;
}

void Daemon::on_round(const Snapshot& snapshot) {
  server_->broadcast([this](bool sees_names) { return Api::gpus_message(*controller_->snapshot(), sees_names); }, true);
  accounting_->on_round(snapshot);
  if (!demo_) return;
  const bool leased =
      std::any_of(snapshot.gpus.begin(), snapshot.gpus.end(), [](auto& view) { return !view.leases.empty(); });
  demo_->set_full_load(leased || !accounting_->jobs.live().empty());
}

void Daemon::on_event(const Event& event) {
  server_->broadcast([event](bool sees_names) { return Api::event_message(event, sees_names); }, false);
  const auto snapshot = controller_->snapshot();
  const auto view = snapshot->find_gpu(event.gpu);
  notifier_->notify({event, view ? fmt::format("GPU {} ({}{})", (*view)->index, (*view)->gpu->name,
                                               (*view)->gpu->simulated ? ", simulated" : "")
                                 : std::string(event.gpu)});
}

void Daemon::log_cards() const {
  const auto snapshot = controller_->snapshot();
  if (snapshot->gpus.empty()) spdlog::warn("no GPU was found yet: `gpuwatt doctor` says why");
  for (const GpuView& view : snapshot->gpus) {
    spdlog::info("GPU {} is {}, {}{}{}", view.index, view.gpu->id, view.gpu->name,
                 view.gpu->simulated ? " (simulated)" : "",
                 view.cap.settable ? "" : "; it takes no cap: " + view.cap.reason.sentence());
  }
}

void Daemon::reload(const Result<Config>& loaded) {
  Status usable = loaded ? read_token(*loaded) : loaded.error();
  if (loaded && !loaded->given.contains("token_file")) usable = {};  // A full disk is no reason to refuse new policies.
  if (usable) adopt(*loaded);
  const Reason reason =
      usable ? reloaded_but_for(api_settings_.restart_needed) : why::config_rejected(usable.error().reason);
  set_problem(ProblemCode::config_rejected, usable ? Reason() : reason);
  retry();
  announce({.type = usable ? EventType::config_reloaded : EventType::config_rejected, .reason = reason});
}

void Daemon::adopt(const Config& config) {
  loaded_ = config;
  api_settings_.restart_needed = keys_needing_restart(config_, config);
  set_log_level(config.log_level);
  copy_reloadable(config, api_settings_);
  read_named_tokens();
  if (config_.tls_listen) read_certificate();
  notifier_->configure(config.notify_targets);
  configure_prices();
  accounting_->reconfigure(accounting_settings(config));
  history_->set_retention(config.retention);
  controller_->reconfigure(config.policies, api_settings_.control);
}

void Daemon::check_liveness(std::function<void()> alive) {
  // A stream that only fell silent would leave its last figures standing.
  if (const auto snapshot = controller_->snapshot(); snapshot->is_outdated) on_round(*snapshot);
  if (controller_->since_last_step() < kControlTimeout) server_->post(std::move(alive));
}

bool Daemon::stop() {
  spdlog::info("stopping; the caps stay as they are");
  server_->stop();
  if (!socket_path_.empty()) ::unlink(socket_path_.c_str());
  api_->close();
  all_clears_.reset();
  controller_->stop();
  accounting_->close();
  history_->close();
  lock_.end_run();
  // The targets go last, to tell of a clock limit that could not be lifted or of history that was lost.
  return notifier_->close();
}

}  // namespace gpuwatt
