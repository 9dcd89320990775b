/*
 * What the functions that build URNs and take them apart have in common.
 */
#ifndef IDEM_URN_PARTS_H
#define IDEM_URN_PARTS_H

#include "fmgr.h"

/* Ends the string at the marker and returns what follows.  NULL without a marker or a string. */
extern char *urn_split_at(char *string, const char *marker);

/* The function's result, a record of text columns.  NULL stands for a null. */
extern Datum urn_text_record(FunctionCallInfo fcinfo, char **strings);

/* Percent-encodes as urn_make() does.  Gives up once the result is too long for any URN. */
extern char *urn_encode(const char *part, bool keep_colons);

/* For a URN that building would make too long. */
extern void urn_report_too_long(void);

#endif
