#include "api/routes/routes.hpp"

namespace gpuwatt::routes {

Routed post_notify_test(const Call& call) {
  return Handled(
      Deferred([&notifier = call.api.notifier, name = call.query.text("name").value_or("")](const Respond& respond) {
        const auto begun =
            notifier.test(name, [respond](const NotifyTestResults& results) { respond.send(json_response(results)); });
        if (!begun) respond.send(problem_response(begun.error()));
      }));
}

}  // namespace gpuwatt::routes
