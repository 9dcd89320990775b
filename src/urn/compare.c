/*
 * Equality, order, containment and hash.  Each function serves urn and
 * urn_prefix alike, and is leakproof: no value can make it raise.
 */
#include "postgres.h"

#include "urn/stored.h"

int
urn_compare(const Urn *a, const Urn *b)
{
	return urn_key_compare(urn_key(a), urn_key(b));
}

uint32
urn_hash_value(const Urn *urn)
{
	return (uint32) urn_key_hash(urn_key(urn), 0);
}

static inline bool
key_is_under(UrnKey key, UrnKey prefix)
{
	return (key.length == prefix.length ||
			(key.length > prefix.length && key.bytes[prefix.length] == URN_SEPARATOR)) &&
		   memcmp(key.bytes, prefix.bytes, prefix.length) == 0;
}

bool
urn_is_under(const Urn *urn, const Urn *prefix)
{
	return key_is_under(urn_key(urn), urn_key(prefix));
}

static inline bool
keys_equal(UrnKey a, UrnKey b)
{
	return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

/* Defines a SQL-callable function whose result is an expression of the keys a and b. */
#define FUNCTION_OF_TWO_KEYS(name, expression)                                                     \
	PG_FUNCTION_INFO_V1(name);                                                                     \
	Datum name(PG_FUNCTION_ARGS)                                                                   \
	{                                                                                              \
		Urn *left = PG_GETARG_URN(0);                                                              \
		Urn *right = PG_GETARG_URN(1);                                                             \
		UrnKey a = urn_key(left);                                                                  \
		UrnKey b = urn_key(right);                                                                 \
		Datum result = (expression);                                                               \
                                                                                                   \
		urn_release(left, PG_GETARG_DATUM(0));                                                     \
		urn_release(right, PG_GETARG_DATUM(1));                                                    \
		return result;                                                                             \
	}                                                                                              \
	extern int no_such_variable

FUNCTION_OF_TWO_KEYS(urn_cmp, Int32GetDatum(urn_key_compare(a, b)));
FUNCTION_OF_TWO_KEYS(urn_eq, BoolGetDatum(keys_equal(a, b)));
FUNCTION_OF_TWO_KEYS(urn_ne, BoolGetDatum(!keys_equal(a, b)));
FUNCTION_OF_TWO_KEYS(urn_lt, BoolGetDatum(urn_key_compare(a, b) < 0));
FUNCTION_OF_TWO_KEYS(urn_le, BoolGetDatum(urn_key_compare(a, b) <= 0));
FUNCTION_OF_TWO_KEYS(urn_ge, BoolGetDatum(urn_key_compare(a, b) >= 0));
FUNCTION_OF_TWO_KEYS(urn_gt, BoolGetDatum(urn_key_compare(a, b) > 0));
FUNCTION_OF_TWO_KEYS(urn_under, BoolGetDatum(key_is_under(a, b)));
FUNCTION_OF_TWO_KEYS(urn_covers, BoolGetDatum(key_is_under(b, a)));
FUNCTION_OF_TWO_KEYS(urn_smaller, PG_GETARG_DATUM(urn_key_compare(a, b) <= 0 ? 0 : 1));
FUNCTION_OF_TWO_KEYS(urn_larger, PG_GETARG_DATUM(urn_key_compare(a, b) >= 0 ? 0 : 1));

static inline uint64
hash_datum(Datum datum, uint64 seed)
{
	Urn *urn = DatumGetUrn(datum);
	uint64 hash = urn_key_hash(urn_key(urn), seed);

	urn_release(urn, datum);
	return hash;
}

PG_FUNCTION_INFO_V1(urn_hash);
Datum
urn_hash(PG_FUNCTION_ARGS)
{
	PG_RETURN_UINT32((uint32) hash_datum(PG_GETARG_DATUM(0), 0));
}

PG_FUNCTION_INFO_V1(urn_hash_extended);
Datum
urn_hash_extended(PG_FUNCTION_ARGS)
{
	PG_RETURN_UINT64(hash_datum(PG_GETARG_DATUM(0), PG_GETARG_INT64(1)));
}
