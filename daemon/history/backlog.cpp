#include "daemon/history/backlog.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpuwatt::store {

bool same_card(const Gpu& a, const Gpu& b) {
  return a.id == b.id && a.model == b.model && a.simulated == b.simulated;
}

std::vector<Watch> Batch::all_watches() const {
  std::vector<Watch> all = watches;
  for (const SampledGpu& card : cards) {
    if (card.watch.to != WallTime()) all.push_back(card.watch);
  }
  return all;
}

void Backlog::append(const std::shared_ptr<const Gpu>& gpu, const SampleRecord& record, std::span<const Share> shares) {
  SampleRow row = to_row(record);
  const std::lock_guard lock(mutex_);
  row.card = position_of(gpu);
  if (fresh_.samples.size() >= kMaxSamples) thin();
  fresh_.samples.push_back(row);
  extend_watch(row, record.rested);

  // Rounding the running sum makes the parts add up to the sample.
  double ratio = 0;
  std::int64_t given = 0;
  for (const Share& share : shares) {
    ratio = &share == &shares.back() ? 1 : ratio + share.ratio;
    const std::int64_t so_far = std::llround(static_cast<double>(known(row.amounts[kEnergy]).value_or(0)) * ratio);
    if (so_far > given) add_usage(row, share, so_far - std::exchange(given, so_far));
  }
}

void Backlog::add_usage(const SampleRow& sample, const Share& share, std::int64_t millijoules) {
  auto& rows = fresh_.usage;
  const WallTime hour = floor_to(sample.time, 1h);
  const auto matches = [&](const UsageRow& usage) {
    return usage.card == sample.card && usage.hour() == hour && usage.account == share.account;
  };
  // Shares come in the same order each round, so the next row is nearly always the one.
  auto row = rows.begin() + static_cast<std::ptrdiff_t>(std::min(usage_cursor_, rows.size()));
  if (row == rows.end() || !matches(*row)) row = std::ranges::find_if(rows, matches);
  if (row == rows.end()) {
    if (rows.size() >= kMaxUsageRows) return;
    row = rows.insert(row, {sample.card, share.account, sample.time, sample.time});
  }
  usage_cursor_ = static_cast<std::size_t>(row - rows.begin()) + 1;
  row->first = std::min(row->first, sample.time);
  row->last = std::max(row->last, sample.time);
  row->energy[(sample.time - hour) / kTiers[kQuarters].span] += millijoules;
  row->estimated |= share.estimated;
}

std::int32_t Backlog::position_of(const std::shared_ptr<const Gpu>& gpu) {
  auto& cards = fresh_.cards;
  auto card = std::find_if(cards.begin(), cards.end(), [&](auto& c) { return c.gpu == gpu && c.present; });
  if (card == cards.end()) {
    for (auto& other : cards) other.present = other.present && other.gpu->id != gpu->id;
    card = std::find_if(cards.begin(), cards.end(), [&](auto& c) { return same_card(*c.gpu, *gpu); });
    if (card == cards.end()) card = cards.emplace(cards.end());
    card->gpu = gpu;
    card->present = true;
  }
  return static_cast<std::int32_t>(card - cards.begin());
}

void Backlog::extend_watch(const SampleRow& sample, bool rested) {
  Watch& watch = fresh_.cards[static_cast<std::size_t>(sample.card)].watch;
  const bool resting = !known(sample.amounts[kEnergy]);
  const bool follows = (!resting || rested) && sample.time >= watch.to && sample.time - watch.to <= Watch::kLongest;
  if (follows && watch.resting == resting && sample.time - watch.from <= Watch::kLongest) {
    watch.to = sample.time;
    return;
  }
  if (watch.to > watch.from && fresh_.watches.size() < kMaxWatches) fresh_.watches.push_back(watch);
  watch = {sample.card, resting, follows ? watch.to : sample.time, sample.time};
}

void Backlog::move_gpus(std::vector<GpuMove> moves) {
  const std::lock_guard lock(mutex_);
  for (auto& card : fresh_.cards) {
    const auto move =
        std::ranges::find_if(moves, [&](auto& m) { return m.from == card.gpu->id && m.model == card.gpu->model; });
    if (move == moves.end()) continue;
    Gpu moved = *card.gpu;
    moved.id = move->to;
    card.gpu = std::make_shared<const Gpu>(std::move(moved));
  }
  fresh_.moves.push_back(std::move(moves));
}

void Backlog::thin() {
  auto& samples = fresh_.samples;
  std::vector<std::optional<std::size_t>> unpaired(fresh_.cards.size());
  std::size_t kept = 0;
  for (SampleRow row : samples) {
    auto& earlier = unpaired[static_cast<std::size_t>(row.card)];
    if (earlier) {
      Amounts sums = row.known_amounts();
      add_to(sums, samples[*earlier].known_amounts());
      for (std::size_t i = 0; i < sums.size(); ++i) row.amounts[i] = sums[i].value_or(SampleRow::kUnknown);
      samples[*earlier] = row;
      earlier.reset();
    } else {
      earlier = kept;
      samples[kept++] = row;
    }
  }
  samples.resize(kept);
}

Event Backlog::add_event(Event event) {
  const std::lock_guard lock(mutex_);
  event.id = ++last_event_id_;
  auto& events = fresh_.events;
  if (events.size() >= kMaxEvents) events.erase(events.begin(), events.begin() + kMaxEvents / 10);
  events.push_back(event);
  return event;
}

void Backlog::skip_event_ids(std::int64_t id) {
  const std::lock_guard lock(mutex_);
  last_event_id_ = std::max(last_event_id_, id);
}

const Batch& Backlog::take() {
  const std::lock_guard lock(mutex_);
  if (taken_.empty()) taken_ = std::exchange(fresh_, {.cards = fresh_.cards});
  return taken_;
}

void Backlog::committed() {
  const std::lock_guard lock(mutex_);
  taken_ = {};
}

Batch Backlog::samples(WallTime from, WallTime to) const {
  const std::lock_guard lock(mutex_);
  Batch copy{.cards = fresh_.cards};
  copy.samples.reserve(taken_.samples.size() + fresh_.samples.size());
  for (const Batch* batch : {&taken_, &fresh_}) {
    for (const SampleRow& row : batch->samples) {
      if (row.time >= from && row.time < to) copy.samples.push_back(row);
    }
    copy.usage.insert(copy.usage.end(), batch->usage.begin(), batch->usage.end());
    copy.watches.insert(copy.watches.end(), batch->watches.begin(), batch->watches.end());
  }
  return copy;
}

std::vector<Event> Backlog::events() const {
  const std::lock_guard lock(mutex_);
  std::vector<Event> copy = taken_.events;
  copy.insert(copy.end(), fresh_.events.begin(), fresh_.events.end());
  return copy;
}

}  // namespace gpuwatt::store
