#pragma once

// Of the daemon as a service: its configuration, access and notifications.

#include "common/reason.hpp"

namespace gpuwatt::why {}  // namespace gpuwatt::why
