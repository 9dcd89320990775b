/*
 * idem.claim_jobs: hands out ready jobs.  On the way it ends the attempts whose
 * lease has run out, and skips the jobs that cannot run.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "common/arguments.h"
#include "common/errors.h"
#include "common/results.h"
#include "runs/downstream.h"
#include "runs/queue.h"
#include "runs/setback.h"
#include "runs/token.h"

typedef struct Claim
{
	text *worker;
	TimeOffset lease;
	int32 wanted;
	ReturnSetInfo *results;

	Run *run;
	Datum params;
	Judge *judge; /* opened for the first job that has a resource */
	List *blockers;
	MemoryContext context;
} Claim;

static bool
is_claimable(const Progress *progress)
{
	return progress_is_active(progress) && (progress->state == STATE_WAITING ||
											progress->lease_expires_at <= GetCurrentTimestamp());
}

/* Looks again after locking, since the row may then be a newer one. */
static bool
take(TableScan *row, Progress *progress)
{
	*progress = progress_read(row);
	if (!is_claimable(progress) || !scan_try_lock(row))
		return false;
	*progress = progress_read(row);
	return is_claimable(progress);
}

static Judge *
judge_of(Claim *claim)
{
	if (claim->judge == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(claim->context);

		claim->judge = judge_open(claim->run->snapshot);
		MemoryContextSwitchTo(caller);
	}
	return claim->judge;
}

static List *
unavailable_resources(Claim *claim, const TableScan *step)
{
	List *verdicts = NIL;
	ArrayType *array;
	Datum *resources;
	int count;

	if (step->nulls[STEP_RESOURCES])
		return NIL;
	array = DatumGetArrayTypeP(step->values[STEP_RESOURCES]);
	deconstruct_array(array, ARR_ELEMTYPE(array), -1, false, TYPALIGN_INT, &resources, NULL,
					  &count);
	for (int i = 0; i < count; i++)
	{
		const Verdict *verdict = judge_resource(judge_of(claim), DatumGetUrn(resources[i]));

		if (verdict->finding.cause != NULL)
			verdicts = lappend(verdicts, unconstify(Verdict *, verdict));
	}
	return verdicts;
}

static void
hand_out(Claim *claim, Progress *progress, const TableScan *step)
{
	bool no_spec = step->nulls[STEP_SPEC];
	Datum spec = no_spec ? (Datum) 0 : PointerGetDatum(PG_DETOAST_DATUM(step->values[STEP_SPEC]));

	progress->state = STATE_RUNNING;
	progress->attempts++;
	progress->token = token_new(claim->run->id, progress->step);
	progress->worker = claim->worker;
	progress->started_at = GetCurrentTimestamp();
	progress->lease_expires_at = progress->started_at + claim->lease;
	progress->reason = NULL;

	results_add(claim->results,
				(Datum[]){CStringGetTextDatum(step_job(step)), UUIDPGetDatum(progress->token),
						  Int32GetDatum(progress->attempts), spec, claim->params},
				(bool[]){false, false, false, no_spec, false});
	claim->wanted--;
}

static void
start_or_skip(Claim *claim, Progress *progress)
{
	const TableScan *step = run_step(claim->run, progress->step);
	List *verdicts;

	if (!step->nulls[STEP_UNRESOLVED])
	{
		setback_unresolved(claim->run, progress,
						   TextDatumGetCString(step->values[STEP_UNRESOLVED]));
		return;
	}
	verdicts = unavailable_resources(claim, step);
	if (verdicts != NIL)
		setback_unavailable(claim->run, progress, verdicts);
	else
		hand_out(claim, progress, step);
}

static void
add_blocker(Claim *claim, const Progress *progress)
{
	MemoryContext caller = MemoryContextSwitchTo(claim->context);
	Blocker *blocker = palloc(sizeof(Blocker));

	*blocker = (Blocker){progress->step, progress->state};
	claim->blockers = lappend(claim->blockers, blocker);
	MemoryContextSwitchTo(caller);
}

static void
consider(Claim *claim, TableScan *row)
{
	Progress progress;

	if (!take(row, &progress))
		return;
	if (progress.state == STATE_RUNNING)
		setback_expiry(claim->run, &progress);
	if (progress.state == STATE_WAITING)
		start_or_skip(claim, &progress);
	if (progress.state != STATE_RUNNING)
		add_blocker(claim, &progress);
	progress_save(claim->run, &progress);
}

static void
go_through(Claim *claim, Queue *queue)
{
	MemoryContext job_context =
		AllocSetContextCreate(claim->context, "idem job", ALLOCSET_DEFAULT_SIZES);
	TableScan *row;

	MemoryContextSwitchTo(job_context);
	while (claim->wanted > 0 && (row = queue_next(queue)) != NULL)
	{
		consider(claim, row);
		MemoryContextReset(job_context);
	}
	MemoryContextSwitchTo(claim->context);
	MemoryContextDelete(job_context);
}

static void
claim_jobs(Claim *claim, int64 run)
{
	TableScan *run_row;
	Queue *queue;

	claim->context = CurrentMemoryContext;
	claim->run = run_enter(run);
	run_row = run_find(run, claim->run->snapshot);
	claim->params = PointerGetDatum(PG_DETOAST_DATUM(run_row->values[RUN_PARAMS]));

	queue = queue_open(run_row);
	go_through(claim, queue);
	queue_leave_bookmark(queue);
	queue_close(queue);

	if (claim->blockers != NIL)
		downstream_block(claim->run, claim->blockers);
	if (claim->judge != NULL)
		judge_close(claim->judge);
	scan_close(run_row);
	run_leave(claim->run);
}

PG_FUNCTION_INFO_V1(idem_claim_jobs);
Datum
idem_claim_jobs(PG_FUNCTION_ARGS)
{
	int64 run = DatumGetInt64(require_argument(fcinfo, 0, "run"));
	Claim claim = {
		.worker = DatumGetTextPP(require_argument(fcinfo, 1, "worker")),
		.wanted = DatumGetInt32(require_argument(fcinfo, 2, "max_jobs")),
		.lease = duration_argument(fcinfo, 3, "lease")->time,
		.results = results_begin(fcinfo),
	};

	if (claim.wanted < 1)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("argument \"max_jobs\" must be greater than zero")));
	run_require_writer("idem.claim_jobs()");
	claim_jobs(&claim, run);
	return (Datum) 0;
}
