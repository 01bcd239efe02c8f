#include "daemon/history/writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/history/events_and_reports.hpp"
#include "daemon/history/rollups.hpp"
#include "daemon/history/usage.hpp"
#include "daemon/history/watches.hpp"

namespace gpuwatt::store {
namespace {

/// The file's number for each of the batch's cards. Writes only where something has changed.
std::vector<std::int64_t> register_cards(Database& database, const Batch& batch) {
  Statement find(database,
                 "SELECT number, name, arrival = (SELECT max(arrival) FROM card_rows WHERE id = ?1) FROM card_rows "
                 "WHERE id = ?1 AND model = ?2 AND simulated = ?3 ORDER BY arrival DESC");
  std::vector<std::int64_t> numbers;
  for (const auto& [gpu, present, watch] : batch.cards) {
    const bool found = find.with(gpu->id, gpu->model, gpu->simulated).next();
    if (found && (!present || (find.text(1) == gpu->name && find.integer(2) != 0))) {
      numbers.push_back(find.integer(0));
      continue;
    }
    const Integer number = database.integer(
        "REPLACE INTO card_rows (number, id, model, simulated, name, vendor, integrated, arrival) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ? * (SELECT coalesce(max(arrival), 0) + 1 FROM card_rows)) RETURNING number",
        found ? find.optional(0) : Integer(), gpu->id, gpu->model, gpu->simulated, gpu->name, name_of(gpu->vendor),
        gpu->integrated, present);
    numbers.push_back(number.value_or(0));
  }
  return numbers;
}

/// Returns the time under which the sample was stored. After the clock is set back its own may be taken, and it gets
/// the next free millisecond: both samples happened, and the energy of both was used.
WallTime insert_sample(Database& database, Statement& insert, std::int64_t card_number, const SampleRow& row) {
  for (WallTime time = row.time;; time += 1ms) {
    insert.with(key_of(time, card_number), known(row.throttle));
    for (const Integer& amount : row.known_amounts()) insert.bind(amount);
    for (const std::int32_t gauge : row.gauges) insert.bind(known(gauge));
    insert.run();
    if (database.changes() > 0 || database.failed()) return time;
  }
}

void roll_up_until(Database& database, WallTime until) {
  Watermarks marks = Watermarks::read(database);
  if (until <= marks.rolled_until) return;
  Rollups rollups(database);
  rollups.add_stored(marks.rolled_until, until);
  rollups.finish();
  marks.rolled_until = until;
  marks.write(database);
}

/// Each new id is marked until all are written, so that two cards can change places.
void move_cards(Database& database, const std::vector<GpuMove>& moves) {
  const auto rename = [&](const std::string& from, const std::string& to) {
    database.run(
        "UPDATE event_rows SET gpu = replace(gpu, ?1, ?2), gpus = replace(gpus, ?1, ?2) WHERE gpu = ?1 OR instr(gpus, "
        "?1)",
        from, to);
    database.run("UPDATE report_rows SET json = replace(json, ?1, ?2) WHERE instr(json, ?1)", '"' + from + '"',
                 '"' + to + '"');
  };
  for (std::size_t i = 0; i < moves.size(); ++i) {
    const std::string mark = fmt::format("<move {}>", i);
    database.run("UPDATE card_rows SET id = ? WHERE id = ? AND model = ? AND NOT simulated", mark, moves[i].from,
                 moves[i].model);
    rename(moves[i].from, mark);
  }
  for (std::size_t i = 0; i < moves.size(); ++i) {
    const std::string mark = fmt::format("<move {}>", i);
    database.run("UPDATE card_rows SET id = ? WHERE id = ?", moves[i].to, mark);
    rename(mark, moves[i].to);
  }
}

}  // namespace

void write_batch(Database& database, const Batch& batch) {
  for (const auto& moves : batch.moves) move_cards(database, moves);
  write_samples(database, batch);
  write_events(database, batch.events);
}

void write_samples(Database& database, const Batch& batch) {
  if (batch.samples.empty()) return;
  const std::vector<std::int64_t> numbers = register_cards(database, batch);
  const auto number_of = [&](const SampleRow* row) { return numbers[static_cast<std::size_t>(row->card)]; };

  // SQLite fills a page to the brim only if rows arrive in the order of their keys.
  std::vector<const SampleRow*> ordered;
  ordered.reserve(batch.samples.size());
  for (const SampleRow& row : batch.samples) ordered.push_back(&row);
  std::sort(ordered.begin(), ordered.end(),
            [&](auto* a, auto* b) { return key_of(a->time, number_of(a)) < key_of(b->time, number_of(b)); });

  const WallTime rolled_until = Watermarks::read(database).rolled_until;
  Statement insert(database, insert_sql("INSERT OR IGNORE", "sample_rows",
                                        "key, throttle" + amount_columns() + all_gauge_columns(kSamples)));
  Rollups latecomers(database);
  for (const SampleRow* row : ordered) {
    SampleRow stored = *row;
    stored.time = insert_sample(database, insert, number_of(row), *row);
    if (stored.time < rolled_until) latecomers.add(number_of(row), stored);
  }
  latecomers.finish();
  write_usage(database, batch, numbers);
  write_watches(database, batch, numbers);
  roll_up_until(database, floor_to(batch.samples.back().time, kTiers[kMinutes].span));
}

void roll_up_everything(Database& database) {
  complete_watches(database);
  if (const Integer last = database.integer("SELECT max(key) FROM sample_rows")) {
    roll_up_until(database, time_of(*last) + 1ms);
  }
}

}  // namespace gpuwatt::store
