#include "api/routes/responses.hpp"

#include <spdlog/spdlog.h>

#include "common/text.hpp"
#include "protocol/wording/service.hpp"

namespace gpuwatt {

HttpResponse text_response(std::string_view content_type, std::string body, int status) {
  return {status, content_type, std::make_shared<const std::string>(std::move(body))};
}

HttpResponse rendered(HttpResponse response, bool sees_names) {
  if (const auto render = std::exchange(response.render, nullptr)) {
    response.body = std::make_shared<const std::string>(render(sees_names));
  }
  return response;
}

HttpResponse internal_error_response(const std::exception& error) {
  spdlog::error("a request failed: {}", printable(error.what()));
  return problem_response(500, "internal_error", why::request_failed());
}

ErrorReply error_reply(const Refusal& refusal) {
  ErrorReply error = ErrorReply::of(refusal.error);
  error.title = reason_phrase(error.status);
  error.min_watts = refusal.min_watts;
  error.max_watts = refusal.max_watts;
  return error;
}

HttpResponse problem_response(const ErrorReply& error, const CapResults& cards) {
  auto render = [shown = error, cards](bool sees_names) mutable {
    if (!sees_names) privacy::withhold(shown);
    Json problem = encode(shown);
    if (sees_names && !cards.results.empty()) problem.update(encode(cards));
    return dump_json(problem) + "\n";
  };
  return {.status = error.status, .content_type = "application/problem+json", .render = std::move(render)};
}

HttpResponse problem_response(int status, std::string_view code, const Reason& reason, std::string_view hint) {
  Json problem = encode(ErrorReply{
      .title = std::string(reason_phrase(status)), .status = status, .code = std::string(code), .reason = reason});
  if (!hint.empty()) problem["hint"] = hint;
  return text_response("application/problem+json", dump_json(problem) + "\n", status);
}

}  // namespace gpuwatt
