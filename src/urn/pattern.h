/*
 * What the planner needs to know of the patterns of <~ and LIKE.
 */
#ifndef IDEM_URN_PATTERN_H
#define IDEM_URN_PATTERN_H

#include "urn/urn.h"

/*
 * The text that the assigned name of every match starts with, in stored form;
 * NULL if that is not even a scheme.  It may end in mid-segment, so it is for
 * bounds and estimates and never a value.  A final colon is optional in a
 * match, as "urn:ex:a:**" matches "urn:ex:a".
 */
extern Urn *urn_pattern_lead(Oid function, const text *pattern, bool *is_whole_name);

#endif
