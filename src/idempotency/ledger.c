/*
 * Checks the ledgers' arguments, runs their statements, and purges them.
 */
#include "postgres.h"

#include <math.h>

#include "utils/datum.h"
#include "utils/guc.h"

#include "common/access.h"
#include "common/compat.h"
#include "common/errors.h"
#include "common/identity.h"
#include "idempotency/keys.h"
#include "idempotency/ledger.h"

#define MAX_DURATION_YEARS 100

/* A plan made while a ledger was small would go on reading all of it as it grew. */
Rows *
ledger_run(Statement *statement, const Parameter *parameters, int count)
{
	int level = NewGUCNestLevel();
	Rows *rows;

	identity_set("enable_seqscan", "off");
	rows = statement_run(statement, parameters, count);
	AtEOXact_GUC(true, level);
	return rows;
}

text *
scope_argument(FunctionCallInfo fcinfo, int position)
{
	text *scope = DatumGetTextPP(require_argument(fcinfo, position, "scope"));

	key_check_length(scope, "scope");
	return scope;
}

Interval *
duration_argument(FunctionCallInfo fcinfo, int position, const char *name)
{
	double seconds = DatumGetFloat8(DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"),
														require_argument(fcinfo, position, name)));
	Interval *duration = palloc0(sizeof(Interval));

	if (seconds <= 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"%s\" must be greater than zero", name));
	if (seconds > (double) MAX_DURATION_YEARS * SECS_PER_YEAR)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("argument \"%s\" must not exceed %d years", name, MAX_DURATION_YEARS));
	duration->time = (TimeOffset) rint(seconds * USECS_PER_SEC);
	return duration;
}

void
require_same_payload(const Rows *stored, int column, const bytea *fingerprint, const text *key)
{
	if (rows_isnull(stored, 0, column) ||
		(fingerprint != NULL &&
		 datum_image_eq(rows_value(stored, 0, column), PointerGetDatum(fingerprint), false, -1)))
		return;
	ereport(ERROR, errcode(ERRCODE_IDEM_PAYLOAD_MISMATCH),
			errmsg("idempotency key was already used with a different payload"),
			errdetail("The first request with key \"%s\" asked for something else.",
					  text_to_cstring(key)),
			errhint("Use a new key for a new request."));
}

#define PURGE(table)                                                                               \
	"DELETE FROM " table " WHERE ctid = ANY (ARRAY(SELECT ctid FROM " table                        \
	" WHERE expires_at <= $1 ORDER BY expires_at LIMIT $2 FOR UPDATE SKIP LOCKED))"

PG_FUNCTION_INFO_V1(idem_purge_requests);
Datum
idem_purge_requests(PG_FUNCTION_ARGS)
{
	static Statement purges[] = {{PURGE("idem.request_ledger")}, {PURGE("idem.update_ledger")}};
	int32 max_rows = DatumGetInt32(require_argument(fcinfo, 0, "max_rows"));
	Parameter now = param(TIMESTAMPTZOID, TimestampTzGetDatum(GetCurrentTimestamp()));
	int32 purged = 0;

	access_require(ACCESS_REQUESTS);
	if (max_rows < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"max_rows\" must not be negative"));
	for (int i = 0; i < lengthof(purges); i++)
		purged +=
			(int32) RUN_ON_LEDGER(&purges[i], now, param(INT4OID, Int32GetDatum(max_rows - purged)))
				->processed;
	PG_RETURN_INT32(purged);
}
