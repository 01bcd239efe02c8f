#include "daemon/work/card_work.hpp"
