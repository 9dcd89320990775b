/*
 * Keeps the last graph that was loaded, for as long as callers' snapshots see
 * its revision as the newest.  Every change makes a revision with a new random
 * stamp, so nothing needs to be told of deploys, rollbacks or replay.
 *
 * A graph is freed with its last reference.  The cache holds one, and so does
 * each memory context that the graph was asked for in; an error drops those.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/cache.h"
#include "catalog/load.h"

static JobGraph *cached;

static void
release(void *argument)
{
	JobGraph *graph = argument;

	if (--graph->references == 0)
		MemoryContextDelete(graph->context);
}

static void
hold_until_reset(JobGraph *graph)
{
	MemoryContextCallback *callback = palloc(sizeof(MemoryContextCallback));

	*callback = (MemoryContextCallback){.func = release, .arg = graph};
	graph->references++;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
}

static bool
same_revision(Revision a, Revision b)
{
	return a.id == b.id && memcmp(&a.stamp, &b.stamp, sizeof(pg_uuid_t)) == 0;
}

JobGraph *
job_graph(Snapshot snapshot)
{
	Revision revision = revision_newest(snapshot);

	if (cached != NULL && !same_revision(cached->revision, revision))
	{
		release(cached);
		cached = NULL;
	}
	if (cached == NULL)
	{
		JobGraph *graph = job_graph_load(snapshot);

		/* A restore fills the tables one by one, so it may be that either is still to come. */
		graph->revision = revision;
		if (revision.id == 0 || graph->job_count == 0)
			return graph;

		MemoryContextSetParent(graph->context, TopMemoryContext);
		graph->references = 1;
		cached = graph;
	}
	hold_until_reset(cached);
	return cached;
}
