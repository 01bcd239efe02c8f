#include "daemon/history/events_and_reports.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/format.hpp"
#include "common/text.hpp"
#include "protocol/codec.hpp"

namespace gpuwatt::store {
namespace {

// Usual sizes, by which events, jobs and sweeps get about a tenth of the size limit each.
constexpr std::int64_t kEventBytes = 200;
constexpr std::int64_t kReportBytes = 2'000;
constexpr int kEntriesPerStep = 1'000;

constexpr std::string_view kInPage = "id > ? AND id < ? AND time_ms >= ? AND time_ms < ?";

void bind_page(Statement& rows, const PageQuery& page) {
  rows.with(page.after.value_or(0), page.before.value_or(INT64_MAX), unix_ms(page.from.value_or(WallTime::min())),
            unix_ms(page.to.value_or(WallTime::max())));
}

bool in_page(const Event& event, const PageQuery& page) {
  return event.id > page.after.value_or(0) && event.id < page.before.value_or(INT64_MAX) &&
         event.time >= page.from.value_or(WallTime::min()) && event.time < page.to.value_or(WallTime::max());
}

bool actor_matches(const std::string& whole, const std::string& wanted) {
  const std::string actor = to_lower(whole);
  const std::string named = actor.substr(0, actor.find('@'));
  const auto colon = named.find(':');
  return wanted == actor || wanted == named || wanted == named.substr(0, colon) || wanted == named.substr(colon + 1) ||
         wanted == actor.substr(actor.find('@') + 1);
}

/// A policy's event that lists no cards is of an earlier format, or of a policy that has none.
bool event_concerns(const Event& event, const std::string& gpu) {
  const bool of_policy = name_of(event.type).starts_with("policy_") || event.type == EventType::budget_exceeded;
  return event.gpu == gpu || std::ranges::count(event.gpus, gpu) > 0 ||
         (of_policy && event.gpu.empty() && event.gpus.empty());
}

bool event_matches(const Event& event, const EventQuery& query) {
  const auto concerns = [&](const std::string& gpu) { return event_concerns(event, gpu); };
  return (query.gpus.empty() || std::ranges::any_of(query.gpus, concerns)) &&
         (query.types.empty() || std::ranges::count(query.types, event.type) > 0) &&
         (query.actor.empty() || actor_matches(event.actor, query.actor));
}

std::vector<Event> stored_events(Database& database, const EventQuery& query) {
  Statement rows(database, fmt::format("SELECT id, time_ms, type, gpu, actor, message, old_watts, new_watts, why, gpus "
                                       "FROM event_rows WHERE {} ORDER BY id {}",
                                       kInPage, query.page.after ? "ASC" : "DESC"));
  std::vector<Event> events;
  for (bind_page(rows, query.page); std::ssize(events) < query.page.limit && rows.next();) {
    Event event{rows.integer(0),
                WallTime(Duration(rows.integer(1))),
                enum_named<EventType>(rows.text(2)).value_or(EventType::unknown),
                rows.text(3),
                rows.text(4),
                {},
                rows.optional(6),
                rows.optional(7)};
    if (const std::string gpus = rows.text(9); !gpus.empty()) {
      for (const std::string_view gpu : split(gpus, ' ')) event.gpus.emplace_back(gpu);
    }
    if (!event_matches(event, query)) continue;
    event.reason = decode<Reason>(Json::parse(rows.text(8), nullptr, false));
    event.reason.keep_sentence(rows.text(5));
    events.push_back(std::move(event));
  }
  if (!query.page.after) std::reverse(events.begin(), events.end());
  return events;
}

/// Deletes some of the rows that meet `condition`, in `order`, while there are more than `most`.
bool prune_surplus(Database& database, std::string_view table, std::string_view condition, std::string_view order,
                   std::int64_t most) {
  const auto count = database.integer(fmt::format("SELECT count(*) FROM {} WHERE {}", table, condition)).value_or(0);
  if (count <= most) return false;
  database.run(fmt::format("DELETE FROM {0} WHERE id IN (SELECT id FROM {0} WHERE {1} ORDER BY {2} LIMIT ?)", table,
                           condition, order),
               std::min<std::int64_t>(count - most, kEntriesPerStep));
  return true;
}

bool prune_expired(Database& database, std::string_view table, WallTime cutoff) {
  if (cutoff <= WallTime()) return false;
  database.run(fmt::format("DELETE FROM {0} WHERE id IN (SELECT id FROM {0} ORDER BY id LIMIT ?) AND time_ms < ? "
                           "AND id < (SELECT max(id) FROM {0})",
                           table),
               kEntriesPerStep, unix_ms(cutoff));
  return database.changes() > 0;
}

}  // namespace

std::int64_t last_event_id(Database& database) {
  return database.integer("SELECT max(id) FROM event_rows").value_or(0);
}

void write_events(Database& database, const std::vector<Event>& events) {
  if (events.empty()) return;
  // An id can be taken only if it was given out while the file could not be read.
  std::int64_t id = last_event_id(database);
  Statement insert(database, insert_sql("INSERT", "event_rows",
                                        "id, time_ms, type, gpu, actor, message, old_watts, new_watts, why, gpus"));
  for (const Event& event : events) {
    id = std::max(id + 1, event.id);
    insert.with(id, unix_ms(event.time), name_of(event.type), event.gpu, event.actor, event.reason.sentence(),
                event.old_watts, event.new_watts, dump_json(encode(event.reason)), join(event.gpus, " "));
    insert.run();
  }
}

std::vector<Event> read_events(Database* database, const std::vector<Event>& waiting, const EventQuery& query) {
  std::vector<Event> events = database != nullptr ? stored_events(*database, query) : std::vector<Event>();
  for (const Event& event : waiting) {
    if (in_page(event, query.page) && event_matches(event, query)) events.push_back(event);
  }
  if (const std::int64_t surplus = std::ssize(events) - query.page.limit; surplus > 0) {
    const auto first = query.page.after ? events.begin() + query.page.limit : events.begin();
    events.erase(first, first + surplus);
  }
  return events;
}

std::int64_t last_report_id(Database& database) {
  return database.integer("SELECT max(id) FROM report_rows").value_or(0);
}

void write_report(Database& database, ReportKind kind, const StoredReport& report) {
  database.run("INSERT INTO report_rows VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET json = ?4 WHERE kind = ?2",
               report.id, name_of(kind), unix_ms(report.time), report.json);
}

bool replace_report(Database& database, ReportKind kind, std::int64_t id, const std::string& json) {
  database.run("UPDATE report_rows SET json = ? WHERE id = ? AND kind = ?", json, id, name_of(kind));
  return database.changes() > 0;
}

std::vector<StoredReport> read_reports(Database& database, ReportKind kind, const PageQuery& page) {
  Statement rows(
      database,
      fmt::format("SELECT id, time_ms, json FROM report_rows WHERE {} AND kind = ? ORDER BY id DESC", kInPage));
  bind_page(rows, page);
  rows.bind(name_of(kind));
  std::vector<StoredReport> reports;
  for (std::size_t bytes = 0; std::ssize(reports) < page.limit && bytes <= page.max_bytes && rows.next();
       bytes += reports.back().json.size()) {
    reports.push_back({rows.integer(0), WallTime(Duration(rows.integer(1))), rows.text(2)});
  }
  return reports;
}

bool prune_events_and_reports(Database& database, WallTime cutoff, std::int64_t max_bytes) {
  const auto share = [&](std::int64_t entry_bytes, std::int64_t most) {
    return std::clamp<std::int64_t>(max_bytes / 10 / entry_bytes, 1, most);
  };
  // Whoever has most jobs loses the oldest, so that one user's crowd of them does not evict another's few.
  constexpr std::string_view kJobOrder =
      "row_number() OVER (PARTITION BY iif(json_valid(json), json_extract(json, '$.owner'), NULL) ORDER BY id DESC) "
      "DESC, id";
  const std::int64_t reports = share(kReportBytes, kMaxStoredReports);
  return prune_surplus(database, "event_rows", "true", "id", share(kEventBytes, kMaxStoredEvents)) ||
         prune_surplus(database, "report_rows", "kind = 'job'", kJobOrder, reports) ||
         prune_surplus(database, "report_rows", "kind = 'sweep'", "id", reports) ||
         prune_expired(database, "event_rows", cutoff) || prune_expired(database, "report_rows", cutoff);
}

}  // namespace gpuwatt::store
