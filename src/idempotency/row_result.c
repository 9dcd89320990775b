/*
 * The calling query fixes the row's layout before the table is locked, so an
 * ALTER TABLE can come in between.  The row is fitted to what the query expects.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/tuplestore.h"

#include "common/compat.h"
#include "idempotency/row_result.h"

/* Columns added since are at the end, and those dropped since are NULL. */
static void
check_layout(const Target *target, TupleDesc expected)
{
	for (int i = 0; i < expected->natts; i++)
	{
		Form_pg_attribute wanted = TupleDescAttr(expected, i);
		Form_pg_attribute actual =
			i < target->descriptor->natts ? TupleDescAttr(target->descriptor, i) : NULL;

		if (actual != NULL && (actual->attisdropped || (actual->atttypid == wanted->atttypid &&
														actual->atttypmod == wanted->atttypmod)))
			continue;
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("column \"%s\" of table \"%s\" changed type during the call",
					   NameStr(wanted->attname), target->name),
				errhint("The call might succeed if retried."));
	}
}

void
return_row(Call *call, FunctionCallInfo fcinfo, HeapTuple row)
{
	ReturnSetInfo *results = (ReturnSetInfo *) fcinfo->resultinfo;
	TupleDesc layout = call->target->descriptor;
	Datum *values = palloc(layout->natts * sizeof(Datum));
	bool *nulls = palloc(layout->natts * sizeof(bool));
	MemoryContext caller;

	if (results == NULL || !IsA(results, ReturnSetInfo) || results->expectedDesc == NULL ||
		!(results->allowedModes & SFRM_Materialize))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("set-valued function called in context that cannot accept a set"));
	results->returnMode = SFRM_Materialize;
	if (row == NULL)
		return;

	check_layout(call->target, results->expectedDesc);
	heap_deform_tuple(row, layout, values, nulls);
	caller = MemoryContextSwitchTo(results->econtext->ecxt_per_query_memory);
	results->setResult = tuplestore_begin_heap(
		(results->allowedModes & SFRM_Materialize_Random) != 0, false, work_mem);
	MemoryContextSwitchTo(caller);
	tuplestore_putvalues(results->setResult, results->expectedDesc, values, nulls);
}
