#include "daemon/accounting/price_book.hpp"

#include <algorithm>

#include "protocol/wording/history.hpp"

namespace gpuwatt {

void PriceBook::configure(std::vector<Tariff> tariffs, std::optional<double> base_per_kwh,
                          const cctz::time_zone& zone) {
  const std::lock_guard lock(mutex_);
  prices_ = std::make_shared<Prices>(Prices{prices_->dated, std::move(tariffs), base_per_kwh, zone});
  last_step_ = {};
}

Status PriceBook::load() {
  if (loaded_) return {};
  const std::unique_lock disk(disk_mutex_, std::try_to_lock);
  if (!disk) return Error{Fault::unavailable, "the dated prices are being read: try again"};
  return adopt(history_.prices());
}

Status PriceBook::set(const std::vector<PriceSpan>& spans) {
  const std::lock_guard disk(disk_mutex_);
  const auto added =
      static_cast<std::size_t>(std::ranges::count_if(spans, [](auto& s) { return s.per_kwh.has_value(); }));
  if (added > 0 && prices()->dated->size() + added > kMaxDatedPrices) {
    return Error{Fault::conflict, why::too_many_prices(kMaxDatedPrices)};
  }
  return adopt(history_.set_prices(spans));
}

Status PriceBook::adopt(Result<std::vector<PriceSpan>> dated) {
  if (!dated) return dated.error();
  dated->shrink_to_fit();
  const std::lock_guard lock(mutex_);
  auto next = std::make_shared<Prices>(*prices_);
  next->dated = std::make_shared<std::vector<PriceSpan>>(*std::move(dated));
  prices_ = std::move(next);
  last_step_ = {};
  loaded_ = true;
  return {};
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
