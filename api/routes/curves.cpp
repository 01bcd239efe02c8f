// What has been learned of programs.

#include "api/routes/routes.hpp"
#include "protocol/parse.hpp"

namespace gpuwatt::routes {

Routed get_curves(const Call& call) {
  return reply(json_response(CurveList(*call.api.accounting.curves.curves())));
}

Routed post_curve(const Call& call) {
  const auto request = parse_strictly<CurveRequest>(
      call.json(R"({"gpu": "0", "program": "train.py", "points": [{"cap_watts": 300, "speed": 3.2}, ...]})"));
  if (!request) return request.error();
  const auto [lowest, highest] = std::ranges::minmax(request->points, {}, &CurvePoint::cap_watts);
  if (lowest.cap_watts == highest.cap_watts) return bad_input("points: expected at least two different caps");
  const auto view = call.snapshot->find_gpu(request->gpu);
  if (!view) return view.error();
  Curve curve = tuning::make_curve(*(*view)->gpu, request->program, request->source, SpeedSignal::steps,
                                   Instant::now().wall, request->points);
  return call.api.save([&book = call.api.accounting.curves, curve = std::move(curve)] {
    const Status saved = book.add(curve);
    return saved ? json_response(CurveList(*book.curves()), 201) : problem_response(saved.error());
  });
}

Routed delete_curve(const Call& call) {
  const auto id = call.id();
  if (!id) return id.error();
  return call.api.save([&book = call.api.accounting.curves, id = *id] {
    const Status removed = book.remove(id);
    return removed ? HttpResponse{.status = 204} : problem_response(removed.error());
  });
}

}  // namespace gpuwatt::routes
