#pragma once

// Events and reports in the file. Everything here runs within the caller's transaction.

#include <vector>

#include "daemon/history/rows.hpp"

namespace gpuwatt::store {

inline constexpr std::int64_t kMaxStoredEvents = 100'000;
inline constexpr std::int64_t kMaxStoredReports = 5'000;  ///< Of each kind.

std::int64_t last_event_id(Database& database);
void write_events(Database& database, const std::vector<Event>& events);
/// From the file, if there is one, and from the events that wait to be written.
std::vector<Event> read_events(Database* database, const std::vector<Event>& waiting, const EventQuery& query);

std::int64_t last_report_id(Database& database);
/// Inserts it, or replaces the JSON of the one that has its id.
void write_report(Database& database, ReportKind kind, const StoredReport& report);
/// False if there is no such report.
bool replace_report(Database& database, ReportKind kind, std::int64_t id, const std::string& json);
/// The newest of the page, newest first.
std::vector<StoredReport> read_reports(Database& database, ReportKind kind, const PageQuery& page);

/// Deletes some of the events and reports that are older than `cutoff`, or too many for a file of `max_bytes`. The
/// newest of each stays, since ids go on from it. Returns false if there were none.
bool prune_events_and_reports(Database& database, WallTime cutoff, std::int64_t max_bytes);

}  // namespace gpuwatt::store
