#pragma once

// Of jobs, and of who works on a card.

#include "common/reason.hpp"

namespace gpuwatt::why {}  // namespace gpuwatt::why
