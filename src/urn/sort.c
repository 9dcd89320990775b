/*
 * Sort support.
 */
#include "postgres.h"

#include "utils/sortsupport.h"

#include "urn/stored.h"

static int
compare_values(Datum x, Datum y, SortSupport ssup)
{
	Urn *a = DatumGetUrn(x);
	Urn *b = DatumGetUrn(y);
	int order = urn_key_compare(urn_key(a), urn_key(b));

	urn_release(a, x);
	urn_release(b, y);
	return order;
}

PG_FUNCTION_INFO_V1(urn_sortsupport);
Datum
urn_sortsupport(PG_FUNCTION_ARGS)
{
	SortSupport ssup = (SortSupport) PG_GETARG_POINTER(0);

	ssup->comparator = compare_values;
	PG_RETURN_VOID();
}
