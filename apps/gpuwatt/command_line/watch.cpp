#include "apps/gpuwatt/command_line/watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <future>
#include <thread>

#include "apps/gpuwatt/views/screen.hpp"
#include "apps/gpuwatt/views/status.hpp"
#include "apps/gpuwatt/views/top.hpp"
#include "client/status.hpp"
#include "common/environment.hpp"
#include "common/format.hpp"

namespace gpuwatt::cli {
namespace {

constexpr Duration kShortestWatchInterval = 100ms;
/// One silent host must not leave old figures on the screen for long.
constexpr Duration kWatchTimeout = 3s;

/// A card that does not exist is the user's mistake, where a daemon that is away may come back.
Status check_first_answer(const Hosts& hosts, const std::vector<HostReport>& reports) {
  const auto& error = reports.front().error;
  return !hosts.several() && error && error->fault != Fault::unavailable ? Status(*error) : Status();
}

Result<int> print_frames(Hosts& hosts, const std::vector<std::string>& wanted, Duration interval, Output& output) {
  for (bool first = true;; first = false) {
    const auto next = std::chrono::steady_clock::now() + interval;
    const auto reports = hosts.ask_each_once(
        [&](const Client& client, HostReport& report) { return read_status(client, report, wanted); });
    if (auto checked = check_first_answer(hosts, reports); first && !checked) return checked.error();
    const auto written = output.json() ? output.write_json(hosts.to_json(reports), true)
                                       : output.write(fmt::format("{}\n\n{}\n", format_local_time(Instant::now().wall),
                                                                  status_view(reports, output)));
    if (!written) return written.error();
    std::this_thread::sleep_until(next);
  }
}

/// The lines by which these keys scroll, down being positive.
std::ptrdiff_t scroll_of(std::string_view keys, std::ptrdiff_t page) {
  const std::array<std::pair<std::string_view, std::ptrdiff_t>, 7> moves{
      {{"\x1b[A", -1}, {"k", -1}, {"\x1b[B", 1}, {"j", 1}, {"\x1b[5~", -page}, {"\x1b[6~", page}, {" ", page}}};
  std::ptrdiff_t lines = 0;
  for (; !keys.empty(); keys.remove_prefix(1)) {
    for (const auto& [key, move] : moves) lines += keys.starts_with(key) ? move : 0;
  }
  return lines;
}

struct LiveView {
  std::vector<HostReport> reports;
  WallTime time = Instant::now().wall;
  std::ptrdiff_t first_line = 0;

  Status draw(Screen& screen, const Output& output) {
    const auto room = static_cast<std::ptrdiff_t>(screen.rows()) - 1;
    auto lines = top_view(reports, screen.columns(), room, output);
    const auto hidden = std::max<std::ptrdiff_t>(std::ssize(lines) - room, 0);
    first_line = std::clamp<std::ptrdiff_t>(first_line, 0, hidden);
    lines.erase(lines.begin(), lines.begin() + first_line);
    lines.resize(room);
    const auto scrolls = hidden > 0 ? fmt::format("  ↑↓ scroll ({} more)", hidden) : "";
    lines.push_back(output.paint(fmt::format("q quits{}  {}", scrolls, format_local_time(time)), Style::dim));
    return screen.draw(lines);
  }
};

/// The daemons are asked on another thread, so that keys work while one of them hangs.
Status show_live(Screen& screen, LiveView view, const std::function<std::vector<HostReport>(std::size_t)>& ask,
                 std::future<std::vector<HostReport>>& answer, Duration interval, const Output& output) {
  Duration next = Instant::now().uptime + interval;
  for (bool changed = true;;) {
    if (auto drawn = changed || screen.stale() ? view.draw(screen, output) : Status(); !drawn) return drawn;
    const auto keys = screen.read_keys(answer.valid() ? 20ms : kShortestWatchInterval);
    if (!keys || keys->find_first_of("qQ") != std::string::npos) return {};
    view.first_line += scroll_of(*keys, static_cast<std::ptrdiff_t>(screen.rows()) - 2);
    changed = !keys->empty();
    if (answer.valid() && answer.wait_for(0s) == std::future_status::ready) {
      view.reports = answer.get();
      view.time = Instant::now().wall;
      changed = true;
    }
    if (const Duration now = Instant::now().uptime; !answer.valid() && now >= next) {
      answer = std::async(std::launch::async, ask, screen.columns());
      next = std::max(next + interval, now);
    }
  }
}

Result<int> watch_live(Hosts& hosts, const std::vector<std::string>& wanted, Duration interval, Output& output) {
  const auto ask = [&](std::size_t columns) {
    return hosts.ask_each_once(
        [&](const Client& client, HostReport& report) { return read_activity(client, report, wanted, columns); });
  };
  LiveView view{ask(output.columns(80))};
  if (auto checked = check_first_answer(hosts, view.reports); !checked) return checked.error();
  std::future<std::vector<HostReport>> answer;
  std::optional<Screen> screen(output);
  const Status shown = show_live(*screen, std::move(view), ask, answer, interval, output);
  screen.reset();
  if (shown && answer.valid()) std::_Exit(kExitOk);  // Returning would wait for the answer.
  return finish(shown);
}

}  // namespace

Option interval_option() {
  return value_option("--interval", "DURATION", "How often to refresh").or_default("1s");
}

Result<int> watch(const Arguments& arguments) {
  const auto interval = arguments.duration("--interval");
  if (!interval) return interval.error();
  if (*interval < kShortestWatchInterval) return bad_input("--interval must be 100ms or more");
  auto hosts = Hosts::open(arguments, kWatchTimeout);
  if (!hosts) return hosts.error();
  auto output = Output::open(arguments);
  if (!output) return output.error();
  const bool live = output->is_terminal() && !output->json() && environment("TERM") != "dumb";
  return (live ? watch_live : print_frames)(*hosts, arguments.list("--gpu"), *interval, *output);
}

}  // namespace gpuwatt::cli
