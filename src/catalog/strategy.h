/*
 * The "availability" field of a resource's entry.
 */
#ifndef IDEM_STRATEGY_H
#define IDEM_STRATEGY_H

#include "utils/jsonb.h"
#include "utils/snapshot.h"

/*
 * Returns the field as it is stored, in which the order of a built-in
 * strategy's list makes no difference.  For an unknown strategy or bad settings
 * it returns NULL, and sets *fault to the place within the field and the cause,
 * such as ".codes[1]: must be ...", or ": must be an object".
 */
extern Jsonb *strategy_normalize(const JsonbValue *availability, Snapshot snapshot, char **fault);

#endif
