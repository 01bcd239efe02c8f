#include "tools/measure/job/scraper.hpp"

#include <fmt/format.h>

#include "client/http.hpp"
#include "common/text.hpp"

namespace gpuwatt::measure {
namespace {

constexpr double kScrapeEverySeconds = 0.2;
constexpr Duration kScrapeTimeout = 10s;
constexpr int kHttpOk = 200;

class WatchedCounter : public Workload {
 public:
  WatchedCounter(CounterSource source, const std::string& work_unit)
      : Workload("server", work_unit),
        thread_(1, [source = std::move(source), log = progress_](const StopToken& stop) mutable {
          source.scrape(*log, stop);
        }) {}

  bool was_running() const override { return true; }

 private:
  StoppableThread thread_;
};

}  // namespace

Result<CounterSource> CounterSource::make(const std::string& url, const std::string& metric) {
  auto address = parse_daemon_address(url);
  if (!address) {
    return bad_input(fmt::format("--counter takes a URL such as http://localhost:8080/metrics, not {}", quote(url)));
  }
  if (address->port == DaemonAddress().port && url.find(fmt::format(":{}", address->port)) == std::string::npos) {
    address->port = 80;
  }
  if (address->path_prefix.empty()) address->path_prefix = "/metrics";
  const auto reader = CounterReader::make(metric);
  if (!reader) return reader.error();
  return CounterSource{*address, *reader};
}

void CounterSource::scrape(ProgressLog& log, const StopToken& stop) {
  do {
    const auto reply = send_http(address, {.method = "GET"}, kScrapeTimeout);
    if (reply && reply->status == kHttpOk) {
      reader.feed(reply->body, steady_seconds(), log);
      continue;
    }
    reader.interrupt();
    // A server that has been counted is expected to go away in the end.
    if (log.last_change()) continue;
    log.warn(fmt::format("The page at --counter could not be read: {}.",
                         reply ? fmt::format("it answers with status {}", reply->status) : reply.error().reason));
  } while (stop.sleep(kScrapeEverySeconds));
}

std::unique_ptr<Workload> watch_counter(const CounterSource& counter, const std::string& unit) {
  return std::make_unique<WatchedCounter>(counter, unit);
}

}  // namespace gpuwatt::measure
