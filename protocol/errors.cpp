#include "protocol/errors.hpp"

#include <algorithm>

namespace gpuwatt {
namespace {

struct FaultCode {
  Fault fault;
  int status;
  std::string_view code;
};

/// A fault is sent as its first row.
constexpr auto kFaultCodes = std::to_array<FaultCode>({
    {Fault::bad_input, 400, "bad_request"},
    {Fault::not_found, 404, "not_found"},
    {Fault::not_supported, 409, "not_supported"},
    {Fault::read_only, 409, "read_only"},
    {Fault::read_only, 401, "unauthorized"},
    {Fault::read_only, 403, "forbidden"},
    {Fault::leased, 409, "leased"},
    {Fault::conflict, 409, "conflict"},
    {Fault::out_of_range, 422, "out_of_range"},
    {Fault::driver, 502, "driver_error"},
    {Fault::unavailable, 503, "unavailable"},
    {Fault::storage, 507, "storage_error"},
    {Fault::system, 500, "internal_error"},
});

}  // namespace

ErrorReply ErrorReply::of(const Error& error) {
  const FaultCode& row = *std::ranges::find(kFaultCodes, error.fault, &FaultCode::fault);
  return {.status = row.status, .code = std::string(row.code), .reason = error.reason};
}

Error ErrorReply::error() const {
  const auto* row = std::ranges::find(kFaultCodes, code, &FaultCode::code);
  return {row != kFaultCodes.end() ? row->fault : Fault::system, reason};
}

}  // namespace gpuwatt
