#include "apps/gpuwattd/daemon.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <filesystem>
#include <thread>

#include "api/http/token_file.hpp"
#include "apps/gpuwattd/logging.hpp"
#include "collectors/registry.hpp"
#include "common/text.hpp"
#include "common/version.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kControlTimeout = 20s;
constexpr Duration kLockTimeout = 1s;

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

std::string restart_notes(const Config& running, const Config& loaded) {
  std::string notes;
  for (const Setting& setting : all_settings()) {
    const auto text_in = [&](const Config& config) {
      const auto found = config.given.find(setting.key);
      return found == config.given.end() ? std::nullopt : std::optional(found->second);
    };
    if (setting.takes == Setting::Takes::restart && text_in(loaded) != text_in(running)) {
      notes += fmt::format("; {} changes at the next restart", setting.key);
    }
  }
  return notes;
}

}  // namespace

Result<std::unique_ptr<Daemon>> Daemon::start(Config config) {
  std::unique_ptr<Daemon> daemon(new Daemon(std::move(config)));
  Daemon& self = *daemon;
  const Config& settings = self.config_;
  const CollectorOptions& options = settings.collector_options;
  spdlog::info("gpuwattd {}, with its state in {}{}", kVersion, settings.state_dir,
               options.read_only ? "; read-only" : "");
  if (const auto locked = self.lock_state_dir(); !locked) return locked.error();
  auto collectors = self.open_collectors();
  if (!collectors) return collectors.error();
  auto listeners = self.open_listeners();
  if (!listeners) return listeners.error();
  // A full disk must not keep saved caps off the cards, but a token file that was asked for and is wrong is a mistake.
  if (const auto read = self.read_token(settings.token_file); !read) {
    if (settings.given.contains("token_file")) return read.error();
    spdlog::error("{}", read.error().message());
  }
  if (const auto read = load_named_tokens(settings.tokens, self.api_settings_.access); !read) return read.error();

  if (settings.certificate) self.api_settings_.certificate_ends = settings.certificate->not_after;
  self.api_settings_.access.hostname = read_hostname();
  self.api_settings_.control = {
      .interval = options.interval, .read_only = options.read_only, .zone = settings.time_zone};
  self.api_settings_.demo = settings.demo;
  copy_reloadable(settings, self.api_settings_);
  self.notifier_.emplace(settings.state_dir, notify::Sender{self.api_settings_.access.hostname, settings.time_zone});
  self.notifier_->configure(settings.notify_targets);
  self.history_.emplace(settings.state_dir + "/gpuwatt.db", settings.retention, HistoryTiming(),
                        [&self](const Event& event) { self.notifier_->notify({event}); });
  self.prices_.emplace(*self.history_);
  self.prices_->configure(settings.tariffs, settings.price_per_kwh, settings.time_zone);
  static_cast<void>(self.prices_->load());  // The history reports its own problems.
  self.api_settings_.control.price_at = [&self](WallTime time) { return self.prices_->per_kwh(time); };
  self.controller_.emplace(self.api_settings_.control, *std::move(collectors),
                           StateFile(settings.state_dir + "/state.json", read_boot_id(options.proc_root)),
                           *self.history_);
  self.accounting_.emplace(*self.history_, *self.controller_, *self.prices_, accounting_settings(settings));
  self.api_.emplace(*self.controller_, *self.history_, *self.accounting_, *self.notifier_, self.api_settings_);
  self.server_.emplace([&self](const HttpRequest& request) { return self.api_->handle(request); });
  if (settings.certificate) self.server_->set_certificate(*settings.certificate);
  for (Listener& listener : *listeners) self.server_->listen(std::move(listener));
  const auto on_event = [&self](const Event& event) { self.on_event(event); };
  const auto on_reading = [meter = self.accounting_->meter](const Gpu& gpu, Duration uptime, const Reading& reading) {
    meter->add(gpu, uptime, reading);
  };
  const auto on_sample = [&self](const auto&... sample) { self.accounting_->on_sample(sample...); };
  self.controller_->start(settings.policies, {[&self](const Snapshot& snapshot) { self.on_round(snapshot); }, on_event,
                                              on_reading, on_sample});
  self.log_cards();
  self.server_->start();
  return daemon;
}

Status Daemon::lock_state_dir() {
  std::error_code failure;
  std::filesystem::create_directories(config_.state_dir, failure);
  lock_ = Descriptor::open(config_.state_dir, O_RDONLY | O_DIRECTORY);
  if (!lock_) {
    return Error{Fault::system, fmt::format("cannot use {}: {}. Run as root, or choose another --state-dir",
                                            config_.state_dir, errno_text(failure ? failure.value() : errno))};
  }
  // The folder itself is locked, which works on a full or read-only disk too. A daemon that was killed a moment ago
  // may not have let go yet.
  for (const auto limit = Instant::now().uptime + kLockTimeout; ::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) return file_error("lock", config_.state_dir);
    if (Instant::now().uptime > limit)
      return Error{Fault::conflict, "another gpuwattd is already using " + config_.state_dir};
    std::this_thread::sleep_for(20ms);
  }
  return {};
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

Result<std::vector<Listener>> Daemon::open_listeners() {
  std::vector<Listener> listeners;
  auto main = listen_on(config_.listen);
  if (!main) return main.error();
  spdlog::info("serving the API and the page on http://{}/", main->address);
  listeners.push_back(*std::move(main));

  if (config_.tls_listen) {
    auto secure = listen_on(*config_.tls_listen);
    if (!secure) return secure.error();
    secure->tls = true;
    spdlog::info("serving the API and the page on https://{}/", secure->address);
    listeners.push_back(*std::move(secure));
  }
  if (config_.metrics_listen) {
    auto metrics = listen_on(*config_.metrics_listen);
    if (!metrics) return metrics.error();
    metrics->via = ListenerKind::metrics;
    spdlog::info("serving metrics on http://{}/metrics", metrics->address);
    listeners.push_back(*std::move(metrics));
  }
  if (const std::string path = config_.socket.value_or(kDefaultSocket); !path.empty()) {
    auto socket = listen_on_socket(path);
    if (socket) {
      spdlog::info("serving the API on {}", socket_path_ = path);
      listeners.push_back(*std::move(socket));
    } else if (config_.socket) {
      return socket.error();
    } else {
      spdlog::warn("{}; going on without a Unix socket", socket.error().message());
    }
  }
  return listeners;
}

/// A token that works is kept if the file turns bad.
Status Daemon::read_token(const std::string& path) {
  const auto token = load_token(path);
  if (!token && !api_settings_.access.token.empty()) return token.error();
  api_settings_.access.token_file = path;
  set_problem(ProblemCode::token_missing,
              token ? "" : "changes work over the Unix socket alone: " + token.error().message());
  if (!token) return token.error();
  api_settings_.access.token = *token;
  return {};
}

void Daemon::retry_files() {
  static_cast<void>(prices_->load());
  if (api_settings_.access.token.empty() && read_token(api_settings_.access.token_file))
    api_->reconfigure(api_settings_);
}

/// An empty reason clears it.
void Daemon::set_problem(ProblemCode code, const Reason& reason) {
  std::erase_if(api_settings_.problems, [&](const Problem& problem) { return problem.code == code; });
  if (!reason.empty()) api_settings_.problems.push_back({code, reason});
}

void Daemon::on_round(const Snapshot& snapshot) {
  server_->broadcast([this](bool sees_names) { return Api::gpus_message(*controller_->snapshot(), sees_names); }, true);
  accounting_->on_round(snapshot);
  if (!demo_) return;
  const bool leased = std::any_of(snapshot.gpus.begin(), snapshot.gpus.end(), [](auto& view) { return view.lease; });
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
  Status usable = loaded ? Status() : loaded.error();
  if (loaded && loaded->given.contains("token_file")) {
    usable = read_token(loaded->token_file);
  } else if (loaded) {
    (void)read_token(config_.state_dir + "/token");  // A full disk is no reason to refuse new policies.
  }
  if (usable) adopt(*loaded);
  const std::string message = usable ? "the configuration was reloaded" + restart_notes(config_, *loaded)
                                     : "the configuration stays as it was: " + usable.error().message();
  set_problem(ProblemCode::config_rejected, usable ? "" : message);
  api_->reconfigure(api_settings_);
  controller_->announce({.time = Instant::now().wall,
                         .type = usable ? EventType::config_reloaded : EventType::config_rejected,
                         .actor = "daemon",
                         .reason = message});
}

void Daemon::adopt(const Config& config) {
  set_log_level(config.log_level);
  copy_reloadable(config, api_settings_);
  const Status tokens = load_named_tokens(config.tokens, api_settings_.access);
  if (!tokens) spdlog::error("{}", tokens.error().message());
  set_problem(ProblemCode::token_rejected, tokens ? "" : tokens.error().message());
  if (config_.tls_listen && config.certificate) {
    server_->set_certificate(*config.certificate);
    api_settings_.certificate_ends = config.certificate->not_after;
  }
  notifier_->configure(config.notify_targets);
  prices_->configure(config.tariffs, config.price_per_kwh, config_.time_zone);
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
  notifier_->configure({});
  const bool all_ended = controller_->stop();
  accounting_->close();
  (void)history_->flush();  // A failure is in the log already.
  return all_ended;
}

}  // namespace gpuwatt
