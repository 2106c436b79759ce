/* Instantiates the templates for each form of the kind named by KIND. What the table does not name
 * is never compiled. */
#define FORM direct
#include "fold_runs_tmpl.h"
#undef FORM

#define FORM pairs
#include "fold_runs_tmpl.h"
#undef FORM

#define FORM narrow
#include "fold_runs_tmpl.h"

#include "fold_running_tmpl.h"
#undef FORM

#define FORM widen
#include "fold_runs_tmpl.h"

#include "fold_rows_tmpl.h"
#include "fold_running_tmpl.h"
#undef FORM
#undef KIND
