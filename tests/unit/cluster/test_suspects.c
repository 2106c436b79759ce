#include "unit/support.h"
