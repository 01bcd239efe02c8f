#include "daemon/accounting/curve_book.hpp"

#include <spdlog/spdlog.h>

#include "common/files.hpp"
#include "protocol/codec.hpp"
#include "protocol/wording/tuning.hpp"

namespace gpuwatt {
namespace {

constexpr int kCurvesFormat = 1;

bool is_whole(const Curve& curve) {
  return !curve.points.empty() && std::ranges::all_of(curve.points, [](const CurvePoint& point) {
    return point.cap_watts > 0 && point.speed > 0;
  });
}

}  // namespace

struct CurveBook::Shared {
  std::shared_ptr<const tuning::CurveSet> current() const {
    const std::lock_guard lock(mutex);
    return curves;
  }

  void apply(const auto& change) {
    const std::lock_guard lock(mutex);
    auto changed = std::make_shared<tuning::CurveSet>(*curves);
    change(*changed);
    curves = std::move(changed);
  }

  /// Writes the curves as `change` leaves them, and only then makes the change.
  Status save(const auto& change) {
    const std::lock_guard disk_lock(disk_mutex);
    tuning::CurveSet changed = *current();
    change(changed);
    Json document = encode(changed);
    document["format"] = kCurvesFormat;
    const Status saved = unread ? *unread : replace_file(path, dump_json(document) + "\n", 0600);
    if (saved) apply(change);
    const std::lock_guard lock(mutex);
    trouble = saved ? Reason() : why::curves_unsaved(saved.error().reason);
    return saved ? Status() : Error{Fault::storage, trouble};
  }

  Status load() {
    const auto text = read_file(path);
    if (!text) return text.error().fault == Fault::not_found ? Status() : text.error();
    const auto document = parse_json(*text);
    const int format = document && document->is_object() ? decode<int>(document->value("format", Json())) : 0;
    if (format > kCurvesFormat) return Error{Fault::not_supported, path + " is from a newer gpuwatt"};
    auto read = format == kCurvesFormat ? decode<tuning::CurveSet>(*document) : tuning::CurveSet();
    if (format == kCurvesFormat && std::ranges::all_of(read.curves, is_whole)) {
      curves = std::make_shared<tuning::CurveSet>(std::move(read));
      return {};
    }
    const auto moved = move_aside(path);
    if (!moved) return moved.error();
    spdlog::warn("{} is damaged, and was moved to {}: programs are measured again", path, *moved);
    return {};
  }

  std::string path;
  std::optional<Error> unread;  ///< Why the file must be left as it is.
  std::mutex disk_mutex;
  mutable std::mutex mutex;
  std::shared_ptr<const tuning::CurveSet> curves = std::make_shared<tuning::CurveSet>();
  Reason trouble;
};

CurveBook::CurveBook(std::string path) : shared_(std::make_shared<Shared>()) {
  shared_->path = std::move(path);
  if (const auto loaded = shared_->load(); !loaded) {
    shared_->unread = loaded.error();
    shared_->trouble = why::curves_unsaved(loaded.error().reason);
  }
}

std::shared_ptr<const tuning::CurveSet> CurveBook::curves() const {
  return shared_->current();
}

std::vector<Problem> CurveBook::problems() const {
  const std::lock_guard lock(shared_->mutex);
  if (shared_->trouble.empty()) return {};
  return {{ProblemCode::state_unwritable, shared_->trouble}};
}

void CurveBook::learn(Curve curve) {
  shared_->apply([&](tuning::CurveSet& curves) { curves.learn(std::move(curve)); });
  if (worker_)
    worker_->post([shared = shared_] { static_cast<void>(shared->save([](tuning::CurveSet& /*curves*/) {})); });
}

Status CurveBook::add(Curve curve) {
  return shared_->save([&](tuning::CurveSet& curves) { curves.learn(curve); });
}

Status CurveBook::remove(std::int64_t id) {
  if (std::ranges::count(curves()->curves, id, &Curve::id) == 0) return Error{Fault::not_found, why::no_such_curve(id)};
  return shared_->save([&](tuning::CurveSet& curves) {
    std::erase_if(curves.curves, [&](const Curve& curve) { return curve.id == id; });
  });
}

}  // namespace gpuwatt
