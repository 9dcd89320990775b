/*
 * Sends a job's end down the edges of its run, as a wave that always goes to
 * its lowest step next.  Edges lead only upwards, so each step is reached once,
 * with all that is bound for it, and in the order that its lock requires.
 */
#include "postgres.h"

#include "lib/pairingheap.h"
#include "utils/memutils.h"

#include "runs/downstream.h"

typedef struct Arrival
{
	pairingheap_node link;
	int32 step;
	int32 origin; /* the job whose end began it */
	const char *reason;
	int32 edges;
} Arrival;

typedef struct Wave
{
	Run *run;
	pairingheap *arrivals;
	MemoryContext context;
	MemoryContext step_context;
} Wave;

/* Changes a locked step, and says whether the wave goes on from it. */
typedef bool (*Effect)(Run *run, Progress *progress, const Arrival *arrival);

/* The heap gives its greatest first.  Of two origins, the one of higher priority is named. */
static int
compare_arrivals(const pairingheap_node *a, const pairingheap_node *b, void *unused)
{
	const Arrival *first = pairingheap_const_container(Arrival, link, a);
	const Arrival *second = pairingheap_const_container(Arrival, link, b);

	if (first->step != second->step)
		return first->step < second->step ? 1 : -1;
	return (first->origin < second->origin) - (first->origin > second->origin);
}

static Wave
wave_begin(Run *run)
{
	return (Wave){run, pairingheap_allocate(compare_arrivals, NULL), CurrentMemoryContext,
				  AllocSetContextCreate(CurrentMemoryContext, "idem step", ALLOCSET_DEFAULT_SIZES)};
}

static void
wave_leave(Wave *wave, const TableScan *step, int32 origin, const char *reason)
{
	int count;
	int32 *downstreams = steps_from_array(step->values[STEP_DOWNSTREAMS], &count);

	for (int i = 0; i < count; i++)
	{
		Arrival *arrival = MemoryContextAlloc(wave->context, sizeof(Arrival));

		if (downstreams[i] <= DatumGetInt32(step->values[STEP_STEP]))
			run_corrupt(wave->run->id, "An edge leads backwards.");
		*arrival =
			(Arrival){.step = downstreams[i], .origin = origin, .reason = reason, .edges = 1};
		pairingheap_add(wave->arrivals, &arrival->link);
	}
}

static Arrival *
wave_front(const Wave *wave)
{
	if (pairingheap_is_empty(wave->arrivals))
		return NULL;
	return pairingheap_container(Arrival, link, pairingheap_first(wave->arrivals));
}

/* Merges all the arrivals at the lowest step. */
static Arrival
wave_take(Wave *wave)
{
	Arrival merged = *wave_front(wave);
	Arrival *next;

	merged.edges = 0;
	while ((next = wave_front(wave)) != NULL && next->step == merged.step)
	{
		merged.edges++;
		pairingheap_remove_first(wave->arrivals);
		pfree(next);
	}
	return merged;
}

static void
wave_run(Wave *wave, Effect effect)
{
	Run *run = wave->run;

	MemoryContextSwitchTo(wave->step_context);
	while (wave_front(wave) != NULL)
	{
		Arrival arrival = wave_take(wave);
		Progress progress;

		if (!progress_find(run, arrival.step) || !scan_lock(run->progress))
			run_corrupt(run->id, "An edge leads to no step.");
		progress = progress_read(run->progress);
		if (effect(run, &progress, &arrival))
			wave_leave(wave, run_step(run, arrival.step), arrival.origin, arrival.reason);
		MemoryContextReset(wave->step_context);
	}
	MemoryContextSwitchTo(wave->context);
	MemoryContextDelete(wave->step_context);
}

/* A blocked step keeps count too, since a retry makes it wait again. */
static bool
count_down(Run *run, Progress *progress, const Arrival *arrival)
{
	bool gate_opens;

	if (progress->pending < arrival->edges)
		run_corrupt(run->id, "A step has more upstreams than it waits for.");
	progress->pending -= arrival->edges;
	gate_opens = !progress->is_job && progress->pending == 0;
	if (gate_opens)
		progress_end(progress, STATE_SUCCEEDED, NULL);
	progress_save(run, progress);
	return gate_opens;
}

void
downstream_release(Run *run, int32 succeeded)
{
	Wave wave = wave_begin(run);

	wave_leave(&wave, run_step(run, succeeded), succeeded, NULL);
	wave_run(&wave, count_down);
}

/* All that lies beyond a blocked step is blocked already. */
static bool
block(Run *run, Progress *progress, const Arrival *arrival)
{
	if (progress->state != STATE_WAITING)
		return false;
	progress_end(progress, STATE_BLOCKED, arrival->reason);
	progress_save(run, progress);
	return true;
}

void
downstream_block(Run *run, const List *blockers)
{
	Wave wave = wave_begin(run);
	ListCell *cell;

	foreach (cell, blockers)
	{
		const Blocker *blocker = lfirst(cell);
		const TableScan *step = run_step(run, blocker->step);

		wave_leave(&wave, step, blocker->step,
				   psprintf("upstream %s %s", step_job(step),
							blocker->state == STATE_SKIPPED ? "was skipped" : "failed"));
	}
	wave_run(&wave, block);
}
