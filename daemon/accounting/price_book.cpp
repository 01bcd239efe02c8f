#include "daemon/accounting/price_book.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "common/files.hpp"
#include "common/time_input.hpp"
#include "daemon/accounting/price_copy.hpp"
#include "protocol/codec.hpp"
#include "protocol/wording/history.hpp"

namespace gpuwatt {
namespace {

constexpr std::size_t kMaxPriceCopyBytes = 64 * kMebibyte;
constexpr mode_t kPriceCopyMode = 0600;
/// Half of the step to which a price is stored.
constexpr double kSamePrice = 0.6e-9;

Status check_dated_prices(const PriceRequest& request, const std::vector<PriceSpan>& dated) {
  std::size_t added = 0;
  std::vector<PriceSpan> overwritten;
  for (const PriceSpan& span : request.spans) {
    if (!span.per_kwh) continue;
    ++added;
    auto old = std::ranges::upper_bound(dated, span.from, {}, &PriceSpan::to);
    for (; !request.replace && old != dated.end() && old->from < span.to; ++old) {
      if (std::abs(*old->per_kwh - *span.per_kwh) > kSamePrice) overwritten.push_back(*old);
    }
  }
  if (!overwritten.empty()) {
    return Error{Fault::conflict,
                 why::prices_in_the_way(overwritten.size(), format_in_zone(overwritten.front().from, request.zone),
                                        format_in_zone(overwritten.back().to, request.zone))};
  }
  if (added == 0 || dated.size() + added <= kMaxDatedPrices) return {};
  return Error{Fault::conflict, why::too_many_prices(kMaxDatedPrices)};
}

bool alters(const Prices& before, const RateChange& change) {
  if (change.kind == RateChangeKind::tariffs) return change.from < before.tariffs.rbegin()->first;
  // From a chosen date even the same rate is a change, since it then bounds the rates that are set before it.
  const bool ends_others = change.to || (change.replace && before.rates.rbegin()->first > change.from);
  if (!change.dated && !ends_others && before.rate_at(change.from) == change.per_kwh) return false;
  Prices after = before;
  after.apply(change);
  return after.rates != before.rates;
}

}  // namespace

PriceBook::PriceBook(History& history)
    : history_(history), copy_path_(std::filesystem::path(history.path()).replace_filename("prices.copy")) {
  const std::lock_guard disk(disk_mutex_);
  in_doubt_ = history_.size_bytes() > 0;
  const auto text = read_file(copy_path_, kMaxPriceCopyBytes);
  if (auto copy = text ? parse_price_copy(*text) : std::nullopt) {
    adopt(*std::move(copy));
    copied_ = prices_;
  }
  if (save()) return;
  // The history reports its own problems, and may be readable all the same.
  auto stored = history_.prices();
  if (stored && (in_doubt_ || !stored->dated.empty())) adopt(*std::move(stored));
}

std::optional<Event> PriceBook::configure(const std::vector<Tariff>& tariffs, std::optional<double> per_kwh,
                                          const cctz::time_zone& zone) {
  RateChange change{.from = Instant::now().wall, .per_kwh = per_kwh, .zone = zone.name(), .actor = "daemon"};
  for (const Tariff& tariff : tariffs) change.tariffs.push_back(tariff.json);
  std::unique_lock lock(mutex_);
  const RateChange before = prices_->configured;
  std::vector<Reason> changes;
  if (per_kwh != before.per_kwh)
    changes.push_back(per_kwh ? why::configured_rate(*per_kwh) : why::configured_no_rate());
  if (change.tariffs_differ(before)) changes.push_back(why::configured_tariffs(tariffs.size()));
  const bool first = before.zone.empty();
  if (changes.empty() && !first) return std::nullopt;
  add_to(rate_log_, change);
  replay(prices_->dated);
  unsaved_ = true;
  lock.unlock();
  load();
  if (first) return std::nullopt;
  return Event{.time = change.from,
               .type = EventType::prices_changed,
               .actor = change.actor,
               .reason = why::prices_configured(changes, format_in_zone(change.from, zone))};
}

void PriceBook::load() {
  if (!unsaved_ && history_opened_ == history_.times_opened()) return;
  if (saving_.valid() && saving_.wait_for(0s) != std::future_status::ready) return;
  saving_ = std::async(std::launch::async, [this] {
    const std::lock_guard disk(disk_mutex_);
    static_cast<void>(save());
  });
}

Result<bool> PriceBook::change(const PriceRequest& request, const std::string& actor) {
  if (const auto certain = certain_prices(); !certain) return certain.error();
  const std::lock_guard disk(disk_mutex_);
  const auto before = prices();
  auto change = request.change;
  if (change) {
    if (!alters(*before, *change)) return false;
    if (const std::lock_guard lock(mutex_); rate_log_.size() >= kMaxRateChanges)
      return Error{Fault::conflict, why::too_many_rates(kMaxRateChanges)};
    change->actor = actor;
  }
  if (const auto fits = check_dated_prices(request, *before->dated); !fits) return fits.error();
  if (const auto saved = save(request.spans, change); !saved) return saved.error();
  return change || prices()->dated != before->dated;
}

Result<std::shared_ptr<const Prices>> PriceBook::certain_prices() {
  if (!in_doubt_) return prices();
  const std::lock_guard disk(disk_mutex_);
  const Status saved = save();
  return saved ? Result(prices()) : saved.error();
}

Status PriceBook::save(const std::vector<PriceSpan>& spans, std::optional<RateChange> change) {
  history_opened_ = history_.times_opened();
  std::unique_lock lock(mutex_);
  unsaved_ = false;
  RateLog log = rate_log_;
  if (change) add_to(log, *change);
  const auto dated = prices_->dated;
  lock.unlock();

  auto stored = history_.save_prices(*dated, log, spans);
  Status saved = stored ? Status() : stored.error();
  if (stored) adopt(*std::move(stored));
  if (!saved) unsaved_ = true;
  write_copy();
  return saved;
}

void PriceBook::adopt(StoredPrices stored) {
  auto dated = prices()->dated;
  if (stored.dated != *dated) {
    stored.dated.shrink_to_fit();
    dated = std::make_shared<std::vector<PriceSpan>>(std::move(stored.dated));
  }
  const std::lock_guard lock(mutex_);
  const std::size_t known = rate_log_.size();
  rate_log_.merge(stored.rate_log);
  if (dated != prices_->dated || rate_log_.size() != known) replay(dated);
  in_doubt_ = false;
}

void PriceBook::write_copy() {
  std::unique_lock lock(mutex_);
  const auto current = prices_;
  if (in_doubt_ || current == copied_.lock()) return;
  const RateLog log = rate_log_;
  lock.unlock();
  if (replace_file(copy_path_, price_copy_text(*current->dated, log), kPriceCopyMode)) {
    copied_ = current;
  } else {
    unsaved_ = true;
  }
}

void PriceBook::add_to(RateLog& log, const RateChange& change) {
  if (!log.empty()) last_made_ = std::max(last_made_, log.rbegin()->first);
  last_made_ = std::max(last_made_ + 1ms, Instant::now().wall);
  log[last_made_] = dump_json(encode(change));
}

void PriceBook::replay(std::shared_ptr<const std::vector<PriceSpan>> dated) {
  auto next = std::make_shared<Prices>();
  next->dated = std::move(dated);
  for (const auto& [made, json] : rate_log_) next->apply(decode<RateChange>(Json::parse(json, nullptr, false)));
  prices_ = std::move(next);
  last_step_ = {};
}

std::shared_ptr<const Prices> PriceBook::prices() const {
  const std::lock_guard lock(mutex_);
  return prices_;
}

std::optional<double> PriceBook::per_kwh(WallTime time) const {
  const std::lock_guard lock(mutex_);
  if (time < last_step_.from || time >= last_step_.to) last_step_ = prices_->at(time);
  return last_step_.per_kwh;
}

}  // namespace gpuwatt
