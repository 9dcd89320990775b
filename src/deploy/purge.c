/*
 * Deletes old history, a bounded batch at a time.
 */
#include "postgres.h"

#include "common/access.h"
#include "common/errors.h"
#include "common/statement.h"

/* Bounding the revision first keeps a call with nothing to do from reading all of history. */
static Statement purge_entries = {
	"DELETE FROM idem.history_entry WHERE ctid = ANY (ARRAY("
	"  SELECT h.ctid FROM idem.history_entry AS h"
	"  WHERE h.revision <= (SELECT max(id) FROM idem.revision"
	"                       WHERE changed_at < (SELECT clock_timestamp() - $1))"
	"  ORDER BY h.revision, h.ordinal LIMIT $2 FOR UPDATE SKIP LOCKED))"};

/* The newest revision identifies the graph and numbers the next, so it always stays. */
static Statement purge_revisions = {
	"DELETE FROM idem.revision WHERE ctid = ANY (ARRAY("
	"  SELECT r.ctid FROM idem.revision AS r"
	"  WHERE r.changed_at < (SELECT clock_timestamp() - $1)"
	"    AND r.id < (SELECT max(id) FROM idem.revision)"
	"    AND NOT EXISTS (SELECT FROM idem.history_entry AS h WHERE h.revision = r.id)"
	"  ORDER BY r.id LIMIT $2 FOR UPDATE SKIP LOCKED))"};

PG_FUNCTION_INFO_V1(idem_purge_history);
Datum
idem_purge_history(PG_FUNCTION_ARGS)
{
	Parameter older_than = param(INTERVALOID, require_argument(fcinfo, 0, "older_than"));
	Parameter max_rows = param(INT4OID, require_argument(fcinfo, 1, "max_rows"));
	uint64 purged;

	access_require_administrator("purge the history");
	if (DatumGetInt32(max_rows.value) < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("argument \"max_rows\" must not be negative")));

	purged = RUN_STATEMENT(&purge_entries, older_than, max_rows)->processed;
	RUN_STATEMENT(&purge_revisions, older_than, max_rows);
	PG_RETURN_INT32((int32) purged);
}
