/*
 * idem.backup_plan().  It follows data rather than edges: a lagged source
 * carries data though it makes no edge, and depends_on makes one but carries none.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "catalog/lineage.h"
#include "common/results.h"
#include "query/arguments.h"

typedef struct Backup
{
	JobGraph *graph;
	Lineage *lineage;
	NamespaceFilter namespaces;
	const Urn *resource;
	Bitmapset *reached;
	Bitmapset *wanted; /* those of them that are not ignored */
} Backup;

static void
follow_destinations(Backup *backup, Walk *walk, int32 node)
{
	StoredList destinations = lineage_destinations(backup->lineage, node);

	backup->reached = bms_add_member(backup->reached, node);
	for (int i = 0; i < destinations.count; i++)
		lineage_add_readers(backup->lineage, DatumGetUrn(destinations.items[i]), walk);
	stored_list_free(destinations);
}

/* Goes as far as the namespaces allow, and then on from the jobs outside them. */
static void
find_jobs(Backup *backup)
{
	Walk walk = job_walk(backup->graph);

	lineage_add_readers(backup->lineage, backup->resource, &walk);
	for (int32 i = 0; i < walk.count; i++)
	{
		if (is_in_namespaces(&backup->namespaces, walk.visits[i].node))
			follow_destinations(backup, &walk, walk.visits[i].node);
	}
	backup->wanted = bms_copy(backup->reached);
	for (int32 i = 0; i < walk.count; i++)
	{
		if (!bms_is_member(walk.visits[i].node, backup->wanted))
			follow_destinations(backup, &walk, walk.visits[i].node);
	}
}

static void
add_resource(ReturnSetInfo *results, const JobGraph *graph, const Urn *urn, int32 writer,
			 bool ignored)
{
	Datum values[] = {PointerGetDatum(urn),
					  writer != NO_NODE ? job_name_datum(graph, writer) : (Datum) 0,
					  BoolGetDatum(ignored)};

	results_add(results, values, (bool[]){false, writer == NO_NODE, false});
}

static void
add_destinations(ReturnSetInfo *results, const Backup *backup, int32 node)
{
	StoredList destinations = lineage_destinations(backup->lineage, node);

	for (int i = 0; i < destinations.count; i++)
	{
		Urn *urn = DatumGetUrn(destinations.items[i]);

		if (urn_compare(urn, backup->resource) != 0)
			add_resource(results, backup->graph, urn, node, !bms_is_member(node, backup->wanted));
	}
	stored_list_free(destinations);
}

PG_FUNCTION_INFO_V1(idem_backup_plan);
Datum
idem_backup_plan(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *results = results_begin(fcinfo);
	Backup backup = {.graph = readable_graph()};
	Selection *jobs;

	if (PG_ARGISNULL(0))
		return (Datum) 0;
	backup.resource = PG_GETARG_URN(0);
	backup.namespaces = namespaces_argument(fcinfo, 1, backup.graph);
	backup.lineage = lineage_open(backup.graph, GetActiveSnapshot());

	find_jobs(&backup);
	jobs = selection_of(backup.graph, GetActiveSnapshot(), backup.reached);
	add_resource(results, backup.graph, backup.resource,
				 lineage_writer(backup.lineage, backup.resource), false);
	for (int32 i = 0; i < jobs->count; i++)
		add_destinations(results, &backup, jobs->nodes[i]);
	lineage_close(backup.lineage);
	return (Datum) 0;
}
